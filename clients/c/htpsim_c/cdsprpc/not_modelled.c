/* Functions that exist so that programs load. They read no argument, so they declare none. */

#include "call.h"

static int not_modelled(const char *function, const void *caller)
{
    struct call call = call_begin(caller);
    int status = call_ask(&call, "not_modelled", "\"function\":\"%s\"", function);
    call_end(&call);
    return status;
}

#define NOT_MODELLED(function)                                                                     \
    int function(void)                                                                             \
    {                                                                                              \
        return not_modelled(#function, CALLER);                                                    \
    }

NOT_MODELLED(remote_mmap)
NOT_MODELLED(remote_munmap)
NOT_MODELLED(remote_mmap64)
NOT_MODELLED(remote_munmap64)
NOT_MODELLED(remote_mem_map)
NOT_MODELLED(remote_mem_unmap)
NOT_MODELLED(fastrpc_async_get_status)
NOT_MODELLED(fastrpc_release_async_job)
NOT_MODELLED(dspqueue_request)
