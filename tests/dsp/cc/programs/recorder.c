/* Stands in for the runtime's checks, and prints each call that reaches it. */
#include <stdint.h>
#include <stdio.h>

#include "dsp/runtime/access.h"

unsigned char htpsim_shadow[1 << 25];

static void *record(const char *kind, const void *address, unsigned size_bytes, const void *site)
{
    printf("%p %s %u\n", (const char *)site - 1, kind, size_bytes);
    return (void *)address;
}

static void *masked(void *address)
{
    return (void *)((uintptr_t)address & -HTPSIM_VECTOR_BYTES);
}

void *htpsim_inspect_load(void *address, unsigned size_bytes)
{
    return record("load", address, size_bytes, CALLER);
}

void *htpsim_inspect_store(void *address, unsigned size_bytes)
{
    return record("store", address, size_bytes, CALLER);
}

void *htpsim_inspect_scalar_load(void *address, unsigned size_bytes)
{
    bool is_off = (uintptr_t)address % size_bytes;
    return record(is_off ? "misaligned-load" : "load", address, size_bytes, CALLER);
}

void *htpsim_inspect_scalar_store(void *address, unsigned size_bytes)
{
    bool is_off = (uintptr_t)address % size_bytes;
    return record(is_off ? "misaligned-store" : "store", address, size_bytes, CALLER);
}

void *htpsim_inspect_vector_load(void *address, unsigned size_bytes)
{
    return masked(record("vector-load", address, size_bytes, CALLER));
}

void *htpsim_inspect_vector_store(void *address, unsigned size_bytes)
{
    return masked(record("vector-store", address, size_bytes, CALLER));
}

void htpsim_report_division_by_zero(void)
{
    record("division", NULL, 0, CALLER);
}

void *htpsim_memcpy(void *to, const void *from, unsigned size_bytes)
{
    return record("memcpy", to, size_bytes, CALLER);
}

void *htpsim_memmove(void *to, const void *from, unsigned size_bytes)
{
    return record("memmove", to, size_bytes, CALLER);
}

void *htpsim_memset(void *to, int byte, unsigned size_bytes)
{
    return record("memset", to, size_bytes, CALLER);
}

bool access_check(enum access_kind kind, const void *address, size_t size_bytes, const void *site)
{
    return record(access_writes(kind) ? "range-store" : "range-load", address, size_bytes, site);
}
