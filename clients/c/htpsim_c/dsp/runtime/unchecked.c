/* Weak checks that allow every access, for a runtime that has no others. */
#include <string.h>

#include "dsp/runtime/access.h"

#define WEAK __attribute__((weak))
#define MASKED(address) (void *)((uintptr_t)(address) & -HTPSIM_VECTOR_BYTES)

WEAK unsigned char htpsim_shadow[1 << 25];
WEAK void *htpsim_inspect_load(void *address, unsigned size) { return address; }
WEAK void *htpsim_inspect_store(void *address, unsigned size) { return address; }
WEAK void *htpsim_inspect_vector_load(void *address, unsigned size) { return MASKED(address); }
WEAK void *htpsim_inspect_vector_store(void *address, unsigned size) { return MASKED(address); }
WEAK void *htpsim_memcpy(void *to, const void *from, unsigned size) { return memcpy(to, from, size); }
WEAK void *htpsim_memmove(void *to, const void *from, unsigned n) { return memmove(to, from, n); }
WEAK void *htpsim_memset(void *to, int byte, unsigned size) { return memset(to, byte, size); }
WEAK bool access_check(enum access_kind kind, const void *at, size_t size, const void *site) { return true; }
