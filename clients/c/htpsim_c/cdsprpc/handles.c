#include <stdlib.h>
#include <unistd.h>

#include "call.h"
#include "remote.h"
#include "text.h"

/* Returns the folders in which the program would have its skels found, as JSON. */
static char *library_path(void)
{
    const char *adsp = getenv("ADSP_LIBRARY_PATH"), *dsp = getenv("DSP_LIBRARY_PATH");
    char *both = format("%s;%s", adsp ? adsp : "", dsp ? dsp : "");
    char *quoted = json_string(both);
    free(both);
    return quoted;
}

static char *working_folder(void)
{
    char *folder = getcwd(NULL, 0);
    char *quoted = json_string(folder ? folder : "/");
    free(folder);
    return quoted;
}

/* `handle` is written only on success. */
static int open_handle(const char *uri, int bits, remote_handle64 *handle, const void *caller)
{
    struct call call = call_begin_at(site_behind_stub(caller));
    char *quoted = json_string(uri), *path = library_path(), *folder = working_folder();
    call.overlaps = true; /* A skel's `open` and `close` may wait, as its methods may. */
    int status = call_ask(&call, "remote_handle_open",
                          "\"uri\":%s,\"bits\":%d,\"has_result\":%s,\"last_domain\":%d,"
                          "\"library_path\":%s,\"working_folder\":%s",
                          quoted, bits, json_bool(handle), last_domain, path, folder);
    if (status == 0 && handle)
        *handle = (remote_handle64)call_result(&call, "value");
    free(folder);
    free(path);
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
    call.overlaps = true;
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
