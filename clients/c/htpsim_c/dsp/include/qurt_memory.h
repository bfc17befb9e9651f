/* Keeping the DSP's cache in step with memory. */
#ifndef HTPSIM_QURT_MEMORY_H
#define HTPSIM_QURT_MEMORY_H

#include "qurt_error.h"
#include "qurt_types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The values of both types are assumed. An operation that ends in ALL ignores the range. */
typedef enum {
    QURT_MEM_CACHE_FLUSH,
    QURT_MEM_CACHE_INVALIDATE,
    QURT_MEM_CACHE_FLUSH_INVALIDATE,
    QURT_MEM_CACHE_FLUSH_ALL,
    QURT_MEM_CACHE_FLUSH_INVALIDATE_ALL,
} qurt_mem_cache_op_t;

typedef enum { QURT_MEM_ICACHE, QURT_MEM_DCACHE } qurt_mem_cache_type_t;

int qurt_mem_cache_clean(qurt_addr_t address, qurt_size_t size_bytes, qurt_mem_cache_op_t operation,
                         qurt_mem_cache_type_t cache);

#ifdef __cplusplus
}
#endif

#endif
