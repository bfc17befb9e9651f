/* Add a camera's frame to an offset on the DSP, with no copy.
 *
 *     cc -g add.c $(htpsim flags) -o add && htpsim run -- ./add
 */
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "remote.h"
#include "rpcmem.h"

#define URI "file:///libadd_skel.so?add_skel_handle_invoke&dtype=float32" CDSP_DOMAIN

enum { COUNT = 1024, BYTES = COUNT * sizeof(float) };

int main(void)
{
    /* On a phone the frame is a dma-buf. FastRPC copies it unless it is registered. */
    int frame_fd = memfd_create("camera", MFD_ALLOW_SEALING);
    if (ftruncate(frame_fd, BYTES) != 0)
        return 1;
    float *frame = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, frame_fd, 0);
    float *offset = rpcmem_alloc(RPCMEM_HEAP_ID_SYSTEM, RPCMEM_DEFAULT_FLAGS, BYTES);
    float *sum = rpcmem_alloc(RPCMEM_HEAP_ID_SYSTEM, RPCMEM_DEFAULT_FLAGS, BYTES);
    int status = frame == MAP_FAILED || !offset || !sum;

    remote_handle64 add;
    if (status == 0)
        status = remote_handle64_open(URI, &add);
    if (status == 0) {
        for (int index = 0; index < COUNT; index++) {
            frame[index] = (float)index;
            offset[index] = 0.5f;
        }
        remote_register_buf(frame, BYTES, frame_fd);
        remote_arg arguments[] = {
            {.buf = {frame, BYTES}}, {.buf = {offset, BYTES}}, {.buf = {sum, BYTES}}};
        status = remote_handle64_invoke(add, REMOTE_SCALARS_MAKE(0, 2, 1), arguments);
        remote_register_buf(frame, BYTES, -1);
        remote_handle64_close(add);
    }
    if (status == 0)
        printf("the last sum is %g\n", sum[COUNT - 1]);
    else
        fprintf(stderr, "failed with %#x\n", status);

    rpcmem_free(sum);
    rpcmem_free(offset);
    return status != 0;
}
