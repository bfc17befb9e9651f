#define IDL_NO_HANDLE ((remote_handle)-1)

#ifndef _const_INTERFACE_handle
#define _const_INTERFACE_handle IDL_NO_HANDLE
#endif

/* Returns the one handle that all calls share, which the first of them opens. */
remote_handle _INTERFACE_handle(void)
{
    static remote_handle shared = _const_INTERFACE_handle;
    remote_handle handle = __atomic_load_n(&shared, __ATOMIC_ACQUIRE), opened;
    if (handle != IDL_NO_HANDLE || remote_handle_open("INTERFACE", &opened))
        return handle;
    if (__atomic_compare_exchange_n(&shared, &handle, opened, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return opened;
    remote_handle_close(opened); /* Another thread was first. */
    return handle;
}

IDL_HELPER int idl_invoke(struct idl_call *call, uint32_t method)
{
    remote_arg arguments[IDL_MAX_ARGUMENTS];
    remote_handle handle = _INTERFACE_handle();
    if (handle == IDL_NO_HANDLE)
        call->error = AEE_EINVHANDLE;
    if (!call->error)
        call->error = remote_handle_invoke(handle, idl_list(call, method, arguments), arguments);
    return idl_end(&call->memory, call->error);
}
