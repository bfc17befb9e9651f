/* Adds an offset to each of a few frames, with no copy. The tests edit it as a change would. */
#include <stdlib.h>

#include "remote.h"
#include "rpcmem.h"

enum { FRAMES = 4, BYTES = 64 * 1024 };

static void *shared(void)
{
    return rpcmem_alloc(RPCMEM_HEAP_ID_SYSTEM, RPCMEM_DEFAULT_FLAGS, BYTES);
}

static int add(remote_handle64 handle, void *frame, void *offset, void *sum)
{
    remote_arg arguments[] = {
        {.buf = {frame, BYTES}}, {.buf = {offset, BYTES}}, {.buf = {sum, BYTES}}};
    return remote_handle64_invoke(handle, REMOTE_SCALARS_MAKE(0, 2, 1), arguments);
}

int main(void)
{
    remote_handle64 handle;
    int status = remote_handle64_open("file:///libadd_skel.so?" CDSP_DOMAIN, &handle);
    void *frame = shared(), *sum = shared();
    void *offset = shared();
    for (int index = 0; index < FRAMES && status == 0; index++)
        status = add(handle, frame, offset, sum);
    rpcmem_free(offset);
    rpcmem_free(frame);
    rpcmem_free(sum);
    return status || remote_handle64_close(handle);
}
