static int idl_call_open(struct idl_call *call)
{
    const uint32_t *length = idl_next_input(call, 1, sizeof *length);
    if (call->error)
        return call->error;
    const char *uri = idl_next_input_string(call, *length, sizeof *uri);
    remote_arg *handle = idl_next(call, &call->output_handles);
    if (!idl_is_complete(call))
        return call->error;
    if (!idl_accepts_version(uri))
        return AEE_ESTUBSKELVERMISMATCH;
    handle->h64 = 0;
    return INTERFACE_open(uri, &handle->h64);
}

static int idl_call_close(struct idl_call *call)
{
    remote_arg *handle = idl_next(call, &call->input_handles);
    return idl_is_complete(call) ? INTERFACE_close(handle->h64) : call->error;
}
