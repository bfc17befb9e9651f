/* Reaching a buffer of 8 KiB by its fd, which is `a`. */

#include <HAP_mem.h>

#include "scenario.h"

enum { READ_WRITE = HAP_PROT_READ | HAP_PROT_WRITE, SIZE = 8 * KIB };

static volatile uint8_t *mapped;

int adsp_mmap_fd_getinfo(int fd, uint32_t *size_bytes);

SCENARIO(get)
{
    uint32_t size_bytes;
    if (HAP_mmap_get(call->a, (void **)&mapped, NULL) != 0) /* mistake */
        return 1;
    CHECK(adsp_mmap_fd_getinfo(call->a, &size_bytes) == 0 && size_bytes == SIZE);
    return 0;
}

SCENARIO(put_back)
{
    return HAP_mmap_put(call->a) != 0; /* mistake */
}

/* Maps `c` bytes from offset `b`. */
SCENARIO(map)
{
    mapped = HAP_mmap2(NULL, call->c, READ_WRITE, 0, call->a, call->b); /* mistake */
    return mapped == (void *)-1;
}

SCENARIO(map_2_gib)
{
    return HAP_mmap(NULL, 1u << 31, READ_WRITE, 0, call->a, 0) == (void *)-1; /* mistake */
}

SCENARIO(unmap)
{
    return HAP_munmap2((void *)(mapped + call->b), call->c) != 0; /* mistake */
}

SCENARIO(increment)
{
    mapped[call->b]++; /* mistake */
    return 0;
}

SCENARIO(store_to_read_only)
{
    mapped = HAP_mmap(NULL, SIZE, call->wrong ? HAP_PROT_READ : READ_WRITE, 0, call->a, 0);
    call->y[0] = mapped[0];
    mapped[0] = 1; /* mistake */
    return HAP_munmap((void *)mapped, SIZE);
}

SCENARIO(extended_mapping)
{
    return call->wrong && HAP_mem_request(&(HAP_mem_req_payload_t){0}); /* mistake */
}

SCENARIO(heap)
{
    void *block;
    CHECK(HAP_malloc(100, &block) == 0 && block && HAP_free(block) == 0);
    CHECK(HAP_malloc(0xf0000000, &block) == (int)AEE_ENOMEMORY);
    return 0;
}
