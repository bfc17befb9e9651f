/* Memory that the CPU and the DSP share, as htpsim's libcdsprpc.so provides it. */
#ifndef HTPSIM_RPCMEM_H
#define HTPSIM_RPCMEM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Heaps and flags are accepted and ignored, as by the open-source library. */
#define RPCMEM_DEFAULT_HEAP (-1)
enum rpc_heap_ids {
    RPCMEM_HEAP_ID_SECURE = 9,
    RPCMEM_HEAP_ID_CONTIG = 22,
    RPCMEM_HEAP_ID_SYSTEM = 25
};

#define RPCMEM_FLAG_UNCACHED 0
#define RPCMEM_FLAG_CACHED 1
#define RPCMEM_DEFAULT_FLAGS RPCMEM_FLAG_CACHED
#define RPCMEM_FORCE_NOFLUSH 0x01000000
#define RPCMEM_FORCE_NOINVALIDATE 0x02000000
#define RPCMEM_TRY_MAP_STATIC 0x04000000
#define RPCMEM_HEAP_NONCOHERENT 0x08000000
#define RPCMEM_HEAP_NOVA 0x10000000
#define RPCMEM_HEAP_UNCACHED 0x20000000
#define RPCMEM_HEAP_NOREG 0x40000000
#define RPCMEM_HEAP_DEFAULT 0x80000000
#define ION_SECURE_FLAGS 0x80080000

/* A program need not call either of these. */
void rpcmem_init(void);
void rpcmem_deinit(void);

/* Allocate zeroed, page-aligned memory that calls pass with no copy. A failure returns NULL. */
void *rpcmem_alloc(int heap, uint32_t flags, int size);
void *rpcmem_alloc2(int heap, uint32_t flags, size_t size);

/* Allocate from the system heap, with the default flags. */
static __inline void *rpcmem_alloc_def(int size)
{
    return rpcmem_alloc(RPCMEM_HEAP_ID_SYSTEM, RPCMEM_DEFAULT_FLAGS, size);
}

/* Both need the very pointer that was allocated. Given any other, rpcmem_free does nothing and
 * rpcmem_to_fd returns -1.
 */
void rpcmem_free(void *memory);
int rpcmem_to_fd(void *memory);

#ifdef __cplusplus
}
#endif

#endif
