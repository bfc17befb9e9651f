#include <stdlib.h>

#include "call.h"
#include "remote.h"
#include "text.h"

/* `handle` is written only on success. */
static int open_handle(const char *uri, int bits, remote_handle64 *handle, const void *caller)
{
    struct call call = call_begin_at(site_behind_stub(caller));
    char *quoted = json_string(uri);
    int status = call_ask(&call, "remote_handle_open",
                          "\"uri\":%s,\"bits\":%d,\"has_result\":%s,\"last_domain\":%d", quoted,
                          bits, handle ? "true" : "false", last_domain);
    if (status == 0 && handle)
        *handle = (remote_handle64)call_result(&call, "value");
    free(quoted);
    call_end(&call);
    return status;
}

int remote_handle64_open(const char *uri, remote_handle64 *handle)
{
    return open_handle(uri, 64, handle, CALLER);
}

int remote_handle_open(const char *uri, remote_handle *handle)
{
    remote_handle64 wide = 0;
    int status = open_handle(uri, 32, handle ? &wide : NULL, CALLER);
    if (status == 0 && handle)
        *handle = (remote_handle)wide;
    return status;
}

static int close_handle(remote_handle64 handle, int bits, const void *caller)
{
    struct call call = call_begin_at(site_behind_stub(caller));
    int status = call_ask(&call, "remote_handle_close", WORD("handle") ",\"bits\":%d", handle, bits);
    call_end(&call);
    return status;
}

int remote_handle64_close(remote_handle64 handle)
{
    return close_handle(handle, 64, CALLER);
}

int remote_handle_close(remote_handle handle)
{
    return close_handle(handle, 32, CALLER);
}

/* On a device this only changes when, within a call, the driver maintains the caches. */
int remote_set_mode(uint32_t mode)
{
    (void)mode;
    return 0;
}
