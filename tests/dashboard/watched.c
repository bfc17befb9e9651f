/* Queues two packets and breaks a rule, waits for a line of input, and then leaks the queue. */
#include <dspqueue.h>
#include <remote.h>
#include <rpcmem.h>
#include <stdio.h>

int main(void)
{
    dspqueue_t queue;
    const uint8_t message[16] = {0};
    if (dspqueue_create(CDSP_DOMAIN_ID, 0, 4096, 4096, NULL, NULL, NULL, &queue))
        return 2;
    for (int count = 0; count < 2; count++)
        dspqueue_write_noblock(queue, 0, 0, NULL, sizeof message, message);
    void *buffer = rpcmem_alloc(RPCMEM_HEAP_ID_SYSTEM, RPCMEM_DEFAULT_FLAGS, 64);
    rpcmem_free(buffer);
    rpcmem_free(buffer);
    getchar();
    return 0;
}
