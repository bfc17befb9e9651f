#define IDL_EXTENDED_METHOD 31

extern int adsp_mmap_fd_getinfo(int fd, uint32_t *bytes);

/* The arguments of one kind that have not been taken yet. */
struct idl_arguments {
    remote_arg *next;
    unsigned left;
};

/* A call that is being unpacked. Once it has an error, the user's function will not run. */
struct idl_call {
    int error;
    struct idl_memory *memory;
    remote_handle64 handle;
    struct idl_arguments inputs, outputs, input_handles, output_handles;
};

IDL_HELPER struct idl_arguments idl_split_off(remote_arg **arguments, unsigned count)
{
    struct idl_arguments first = {*arguments, count};
    if (count)
        *arguments += count;
    return first;
}

IDL_HELPER struct idl_call idl_begin(remote_handle64 handle, uint32_t scalars,
                                     remote_arg *arguments)
{
    struct idl_call call;
    call.error = AEE_SUCCESS;
    call.memory = NULL;
    call.handle = handle;
    call.inputs = idl_split_off(&arguments, REMOTE_SCALARS_INBUFS(scalars));
    call.outputs = idl_split_off(&arguments, REMOTE_SCALARS_OUTBUFS(scalars));
    call.input_handles = idl_split_off(&arguments, REMOTE_SCALARS_INHANDLES(scalars));
    call.output_handles = idl_split_off(&arguments, REMOTE_SCALARS_OUTHANDLES(scalars));
    return call;
}

/* A number that does not fit the scalars word comes first in the first input. */
IDL_HELPER uint32_t idl_method(const struct idl_call *call, uint32_t scalars)
{
    uint32_t method = REMOTE_SCALARS_METHOD(scalars);
    const struct idl_arguments *inputs = &call->inputs;
    if (method == IDL_EXTENDED_METHOD && inputs->left && inputs->next->buf.nLen >= sizeof method)
        memcpy(&method, inputs->next->buf.pv, sizeof method);
    return method;
}

IDL_HELPER remote_arg *idl_next(struct idl_call *call, struct idl_arguments *arguments)
{
    if (!call->error && !arguments->left)
        call->error = AEE_EBADPARM;
    if (call->error)
        return NULL;
    arguments->left--;
    return arguments->next++;
}

/* Takes a buffer, which must hold `count` elements. */
IDL_HELPER void *idl_next_buffer(struct idl_call *call, struct idl_arguments *arguments,
                                 uint32_t count, size_t element_bytes)
{
    remote_arg *argument = idl_next(call, arguments);
    if (argument && (count > INT32_MAX || argument->buf.nLen / element_bytes < count))
        call->error = AEE_EBADPARM;
    return call->error ? NULL : argument->buf.pv;
}

#define idl_next_input(call, ...) idl_next_buffer(call, &(call)->inputs, __VA_ARGS__)
#define idl_next_output(call, ...) idl_next_buffer(call, &(call)->outputs, __VA_ARGS__)

IDL_HELPER void *idl_next_input_string(struct idl_call *call, uint32_t count,
                                       size_t character_bytes)
{
    void *text = idl_next_input(call, count, character_bytes);
    if (!call->error && !(count && idl_is_terminator(text, count - 1, character_bytes)))
        call->error = AEE_EBADPARM;
    return text;
}

/* An inrout sequence comes as an input and as an output. The user's function gets the output. */
IDL_HELPER void *idl_output_from(struct idl_call *call, const void *input, uint32_t count,
                                 uint32_t room, size_t element_bytes)
{
    void *output = idl_next_output(call, room, element_bytes);
    if (room < count)
        call->error = AEE_EBADPARM;
    if (!call->error && count && output != input)
        memmove(output, input, count * element_bytes);
    return output;
}

#define idl_input_and_output(call, count, room, bytes)                                             \
    idl_output_from(call, idl_next_input(call, count, bytes), count, room, bytes)
#define idl_input_string_and_output(call, count, room, bytes)                                      \
    idl_output_from(call, idl_next_input_string(call, count, bytes), count, room, bytes)

/* Makes room for a sequence whose elements each come in an argument of their own. */
IDL_HELPER void *idl_new_elements(struct idl_call *call, uint32_t count, size_t element_bytes)
{
    if (count > IDL_MAX_BUFFERS)
        call->error = AEE_EBADPARM;
    if (call->error || !count)
        return NULL;
    return idl_allocate(&call->memory, count * element_bytes, &call->error);
}

IDL_HELPER void idl_next_handle(struct idl_call *call, struct idl_arguments *arguments, int *fd,
                                uint32_t *offset, uint32_t *bytes)
{
    remote_arg *argument = idl_next(call, arguments);
    if (!argument)
        return;
    *fd = argument->dma.fd;
    *offset = argument->dma.offset;
    if (adsp_mmap_fd_getinfo(*fd, bytes))
        call->error = AEE_EBADPARM;
}

#define idl_next_input_handle(call, ...) idl_next_handle(call, &(call)->input_handles, __VA_ARGS__)
#define idl_next_output_handle(call, ...)                                                          \
    idl_next_handle(call, &(call)->output_handles, __VA_ARGS__)

/* Tells whether the call had just the arguments that its method takes. */
IDL_HELPER bool idl_is_complete(struct idl_call *call)
{
    if (!call->error && (call->inputs.left || call->outputs.left || call->input_handles.left ||
                         call->output_handles.left))
        call->error = AEE_EBADPARM;
    return !call->error;
}
