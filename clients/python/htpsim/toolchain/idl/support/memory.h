#define IDL_HELPER static inline __attribute__((unused))
#define IDL_MAX_BUFFERS 255 /* Each way, as the scalars word counts them. */
#define IDL_MAX_HANDLES 15

/* Memory that lasts until the call ends, or a copy that is made then if the call succeeded. */
struct idl_memory {
    struct idl_memory *next;
    void *copy_to;
    const void *copy_from;
    size_t copy_bytes;
    uint64_t content[];
};

/* Returns zeroed memory. If there is none, it returns NULL and sets `error`. */
IDL_HELPER void *idl_allocate(struct idl_memory **list, size_t bytes, int *error)
{
    struct idl_memory *memory = (struct idl_memory *)calloc(1, sizeof *memory + bytes);
    if (!memory) {
        *error = AEE_ENOMEMORY;
        return NULL;
    }
    memory->next = *list;
    *list = memory;
    return memory->content;
}

IDL_HELPER void idl_copy_on_success(struct idl_memory **list, void *to, const void *from,
                                    size_t bytes, int *error)
{
    if (!idl_allocate(list, 0, error))
        return;
    (*list)->copy_to = to;
    (*list)->copy_from = from;
    (*list)->copy_bytes = bytes;
}

#define IDL_COPY_ON_SUCCESS(call, to, from, bytes)                                                 \
    idl_copy_on_success(&(call)->memory, to, from, bytes, &(call)->error)

/* Goes from the newest to the oldest, so each copy is made before the memory in it is freed. */
IDL_HELPER int idl_end(struct idl_memory **list, int status)
{
    while (*list) {
        struct idl_memory *memory = *list;
        if (memory->copy_bytes && status == AEE_SUCCESS)
            memcpy(memory->copy_to, memory->copy_from, memory->copy_bytes);
        *list = memory->next;
        free(memory);
    }
    return status;
}

IDL_HELPER bool idl_is_terminator(const void *text, size_t index, size_t character_bytes)
{
    const char *character = (const char *)text + index * character_bytes;
    return !character[0] && !character[character_bytes - 1];
}
