/* The buffers and the dma handles that go one way. */
struct idl_arguments {
    unsigned buffer_count, handle_count;
    remote_buf buffers[IDL_MAX_BUFFERS];
    remote_dma_handle handles[IDL_MAX_HANDLES];
};

/* A call that is being packed. Once it has an error, it will not be made. */
struct idl_call {
    int error;
    struct idl_memory *memory;
    struct idl_arguments inputs, outputs;
};

IDL_HELPER void idl_begin(struct idl_call *call)
{
    call->error = AEE_SUCCESS;
    call->memory = NULL;
    call->inputs.buffer_count = call->inputs.handle_count = 0;
    call->outputs.buffer_count = call->outputs.handle_count = 0;
}

/* Returns the length of a sequence whose elements each need an argument of their own. */
IDL_HELPER uint32_t idl_count(struct idl_call *call, const void *elements, int count)
{
    if (count < 0 || (count && !elements))
        call->error = AEE_EBADPARM;
    else if (count > IDL_MAX_BUFFERS)
        call->error = AEE_EUNSUPPORTED;
    return call->error ? 0 : (uint32_t)count;
}

/* Passes memory as it is, for FastRPC to judge, and returns its length in elements. */
IDL_HELPER uint32_t idl_add_buffer(struct idl_call *call, struct idl_arguments *arguments,
                                   const void *elements, int count, size_t element_bytes)
{
    if (arguments->buffer_count == IDL_MAX_BUFFERS) {
        call->error = AEE_EUNSUPPORTED;
        return 0;
    }
    remote_buf *buffer = &arguments->buffers[arguments->buffer_count++];
    buffer->pv = (void *)(uintptr_t)elements;
    buffer->nLen = (size_t)count * element_bytes;
    return (uint32_t)count;
}

#define idl_add_input(call, ...) idl_add_buffer(call, &(call)->inputs, __VA_ARGS__)
#define idl_add_output(call, ...) idl_add_buffer(call, &(call)->outputs, __VA_ARGS__)

/* Adds a buffer of the stub's own, for values and lengths. */
IDL_HELPER void *idl_new_buffer(struct idl_call *call, struct idl_arguments *arguments,
                                uint32_t count, size_t element_bytes)
{
    void *elements = idl_allocate(&call->memory, count * element_bytes, &call->error);
    idl_add_buffer(call, arguments, elements, (int)count, element_bytes);
    return elements;
}

#define idl_new_input(call, ...) idl_new_buffer(call, &(call)->inputs, __VA_ARGS__)
#define idl_new_output(call, ...) idl_new_buffer(call, &(call)->outputs, __VA_ARGS__)

IDL_HELPER uint32_t idl_add_input_string(struct idl_call *call, const void *text,
                                         size_t character_bytes)
{
    if (!text) {
        call->error = AEE_EBADPARM;
        return 0;
    }
    int count = 0;
    while (!idl_is_terminator(text, (size_t)count, character_bytes))
        count++;
    return idl_add_input(call, text, count + 1, character_bytes);
}

/* The string is terminated whatever the DSP writes. */
IDL_HELPER uint32_t idl_add_output_string(struct idl_call *call, void *text, int room,
                                          size_t character_bytes)
{
    static const uint16_t terminator = 0;
    if (text && room > 0) {
        char *last = (char *)text + (size_t)(room - 1) * character_bytes;
        IDL_COPY_ON_SUCCESS(call, last, &terminator, character_bytes);
    }
    return idl_add_output(call, text, room, character_bytes);
}

IDL_HELPER void idl_add_handle(struct idl_call *call, struct idl_arguments *arguments, int fd,
                               uint32_t offset, uint32_t bytes)
{
    if (call->error)
        return;
    if (arguments->handle_count == IDL_MAX_HANDLES || remote_register_dma_handle(fd, bytes)) {
        call->error = AEE_EBADPARM;
        return;
    }
    remote_dma_handle *handle = &arguments->handles[arguments->handle_count++];
    handle->fd = fd;
    handle->offset = offset;
}

#define idl_add_input_handle(call, ...) idl_add_handle(call, &(call)->inputs, __VA_ARGS__)
#define idl_add_output_handle(call, ...) idl_add_handle(call, &(call)->outputs, __VA_ARGS__)

#define IDL_MAX_ARGUMENTS (2 * (IDL_MAX_BUFFERS + IDL_MAX_HANDLES))

/* Lists the arguments in FastRPC's order, and returns the scalars word that counts them. */
IDL_HELPER uint32_t idl_list(const struct idl_call *call, uint32_t method, remote_arg *next)
{
    const struct idl_arguments *inputs = &call->inputs, *outputs = &call->outputs;
    for (unsigned index = 0; index < inputs->buffer_count; index++)
        (next++)->buf = inputs->buffers[index];
    for (unsigned index = 0; index < outputs->buffer_count; index++)
        (next++)->buf = outputs->buffers[index];
    for (unsigned index = 0; index < inputs->handle_count; index++)
        (next++)->dma = inputs->handles[index];
    for (unsigned index = 0; index < outputs->handle_count; index++)
        (next++)->dma = outputs->handles[index];
    return REMOTE_SCALARS_MAKEX(0, method, inputs->buffer_count, outputs->buffer_count,
                                inputs->handle_count, outputs->handle_count);
}
