/* Runs each scenario that its arguments name, and prints the statuses and a byte of its buffer.
 *
 * The first call passes that buffer as a dma handle. Each has its fd as `a`, and its size as `c`.
 */
#include <stdio.h>
#include <string.h>

#include "remote.h"
#include "rpcmem.h"

enum { SIZE = 8192 };

int main(int count, char **words)
{
    char x[4] = {0}, y[16], *buffer = rpcmem_alloc(RPCMEM_HEAP_ID_SYSTEM, 1, SIZE);
    int fd = rpcmem_to_fd(buffer), numbers[] = {0, fd, 0, SIZE};
    remote_handle handle;
    remote_register_dma_handle(fd, SIZE);
    remote_handle_open("services", &handle);
    for (int index = 1; index < count; index++) {
        remote_arg arguments[] = {{.buf = {words[index], strlen(words[index]) + 1}},
                                  {.buf = {numbers, sizeof numbers}},
                                  {.buf = {x, sizeof x}},
                                  {.buf = {y, sizeof y}},
                                  {.dma = {fd, 0}}};
        uint32_t scalars = REMOTE_SCALARS_MAKEX(0, 0, 3, 1, index == 1, 0);
        int status = remote_handle_invoke(handle, scalars, arguments);
        printf("%d ", status != 0);
    }
    remote_handle_close(handle);
    printf("%d", buffer[0]);
    rpcmem_free(buffer);
    return 0;
}
