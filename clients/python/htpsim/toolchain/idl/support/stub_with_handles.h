IDL_HELPER int idl_invoke(struct idl_call *call, remote_handle64 handle, uint32_t method)
{
    remote_arg arguments[IDL_MAX_ARGUMENTS];
    if (!call->error)
        call->error = remote_handle64_invoke(handle, idl_list(call, method, arguments), arguments);
    return idl_end(&call->memory, call->error);
}

int INTERFACE_open(const char *uri, remote_handle64 *h)
{
    return remote_handle64_open(uri, h);
}

int INTERFACE_close(remote_handle64 h)
{
    return remote_handle64_close(h);
}
