/* The functions and the instructions by which DSP code manages its cache. */

#include <qurt_memory.h>
#include <string.h>

#include "dsp/runtime/access.h"
#include "dsp/services/cache.h"
#include "dsp/services/instructions.h"

enum { ZEROED_BYTES = 32 }; /* By one `dczeroa`. */

int qurt_mem_cache_clean(qurt_addr_t address, qurt_size_t size_bytes, qurt_mem_cache_op_t operation,
                         qurt_mem_cache_type_t cache)
{
    if (cache != QURT_MEM_DCACHE)
        return cache == QURT_MEM_ICACHE ? QURT_EOK : QURT_EVAL;
    htpsim_syncht();
    switch (operation) {
    case QURT_MEM_CACHE_FLUSH:
        cache_flush(address, size_bytes);
        return QURT_EOK;
    case QURT_MEM_CACHE_FLUSH_ALL:
        cache_flush(0, SIZE_MAX);
        return QURT_EOK;
    case QURT_MEM_CACHE_INVALIDATE:
    case QURT_MEM_CACHE_FLUSH_INVALIDATE:
        cache_invalidate(address, size_bytes);
        return QURT_EOK;
    case QURT_MEM_CACHE_FLUSH_INVALIDATE_ALL:
        cache_invalidate_all();
        return QURT_EOK;
    }
    return QURT_EVAL;
}

void htpsim_dccleana(uint32_t address)
{
    cache_flush(address, 1);
}

void htpsim_dcinva(uint32_t address)
{
    cache_invalidate(address, 1);
}

void htpsim_dccleaninva(uint32_t address)
{
    cache_invalidate(address, 1);
}

void htpsim_dczeroa(uint32_t address)
{
    void *start = (void *)(address / ZEROED_BYTES * ZEROED_BYTES);
    if (access_check(ACCESS_STORE, start, ZEROED_BYTES, CALLER))
        memset(start, 0, ZEROED_BYTES);
}
