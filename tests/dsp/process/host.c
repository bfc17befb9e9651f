/* Opens the URI in its first argument, and prints the statuses of the open, a call and the close.
 *
 * The call's method is the second argument. With a third, it passes a dma handle and no buffer.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "remote.h"
#include "rpcmem.h"

static int invoke_with_dma_handle(remote_handle64 handle, int method, void *buffer)
{
    remote_arg argument = {.dma = {rpcmem_to_fd(buffer), 7}};
    remote_register_dma_handle(argument.dma.fd, 200);
    int status = remote_handle64_invoke(handle, REMOTE_SCALARS_MAKEX(0, method, 0, 0, 1, 0), &argument);
    return status - argument.dma.fd * 1000;
}

static int with_no_handles(const char *name)
{
    remote_handle handle;
    printf("%#x", remote_handle_open(name, &handle));
    printf(" %#x", remote_handle_invoke(handle, 0, NULL));
    printf(" %#x", remote_handle_close(handle));
    return 0;
}

int main(int count, char **words)
{
    if (!strchr(words[1], '?'))
        return with_no_handles(words[1]);
    remote_handle64 handle;
    int method = atoi(words[2]), status = remote_handle64_open(words[1], &handle);
    printf("%#x", status);
    if (status != 0)
        return 0;
    char copied[100] = {41}, *shared = rpcmem_alloc(RPCMEM_HEAP_ID_SYSTEM, 1, 200);
    remote_arg arguments[] = {{.buf = {copied, 100}}, {.buf = {shared, 100}}};
    if (count > 3)
        status = invoke_with_dma_handle(handle, method, shared);
    else
        status = remote_handle64_invoke(handle, REMOTE_SCALARS_MAKE(method, 1, 1), arguments);
    printf(" %#x", status);
    printf(" %#x %d", remote_handle64_close(handle), shared[0]);
    rpcmem_free(shared);
    return 0;
}
