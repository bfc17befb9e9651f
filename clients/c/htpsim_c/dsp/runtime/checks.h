/* The checks that `htpsim cc` puts before the loads and stores of DSP code.
 *
 * Each returns the address that the access must use. That is the code's own, unless the device has
 * refused the access: then it is scratch memory, so that the mistake harms no other data.
 *
 * This header includes no other, so that it can be compiled into any of the user's files.
 */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

enum {
    HTPSIM_VECTOR_BYTES = 128,
    HTPSIM_WATCH_LOADS = 0x0f,
    HTPSIM_WATCH_STORES = 0xf0,
};

/* One byte for each vector of the address space. A set bit asks for a closer look, and no more. */
extern unsigned char htpsim_shadow[1 << 25];

/* The closer looks. Each takes its return address as the site, so calls must not be merged. */
#define HTPSIM_INSPECTS __attribute__((cold, nomerge, nothrow, not_tail_called, returns_nonnull))
HTPSIM_INSPECTS void *htpsim_inspect_load(void *address, unsigned size_bytes);
HTPSIM_INSPECTS void *htpsim_inspect_store(void *address, unsigned size_bytes);
HTPSIM_INSPECTS void *htpsim_inspect_vector_load(void *address, unsigned size_bytes);
HTPSIM_INSPECTS void *htpsim_inspect_vector_store(void *address, unsigned size_bytes);

/* These stand for the C library's functions, and check the whole of each range. */
#define HTPSIM_COPIES __attribute__((nomerge, nothrow, not_tail_called))
HTPSIM_COPIES void *htpsim_memcpy(void *to, const void *from, unsigned size_bytes);
HTPSIM_COPIES void *htpsim_memmove(void *to, const void *from, unsigned size_bytes);
HTPSIM_COPIES void *htpsim_memset(void *to, int byte, unsigned size_bytes);

/* With no debug information of their own, the checks take the line of the access. */
#ifndef HTPSIM_CHECK
#define HTPSIM_CHECK static inline __attribute__((always_inline, nodebug))
#endif

/* Returns the watches on an access of at most two vectors. `align_bytes` is what it is known to
 * be aligned to. That and the size are constants, so most accesses cost one test of one byte.
 */
HTPSIM_CHECK unsigned htpsim_watches(void *address, unsigned size_bytes, unsigned align_bytes)
{
    unsigned start = (unsigned)address, watches = htpsim_shadow[start / HTPSIM_VECTOR_BYTES];
    if (size_bytes > HTPSIM_VECTOR_BYTES)
        watches |= htpsim_shadow[(start + HTPSIM_VECTOR_BYTES) / HTPSIM_VECTOR_BYTES];
    if (size_bytes > align_bytes && align_bytes < HTPSIM_VECTOR_BYTES)
        watches |= htpsim_shadow[(start + size_bytes - 1) / HTPSIM_VECTOR_BYTES];
    return watches;
}

/* Checks a scalar load, or an unaligned load of one or two vectors. */
HTPSIM_CHECK void *htpsim_check_load(void *address, unsigned size_bytes, unsigned align_bytes)
{
    if (__builtin_expect(htpsim_watches(address, size_bytes, align_bytes) & HTPSIM_WATCH_LOADS, 0))
        return htpsim_inspect_load(address, size_bytes);
    return address;
}

/* Checks a scalar store, an atomic operation, or an unaligned store of one or two vectors. */
HTPSIM_CHECK void *htpsim_check_store(void *address, unsigned size_bytes, unsigned align_bytes)
{
    if (__builtin_expect(htpsim_watches(address, size_bytes, align_bytes) & HTPSIM_WATCH_STORES, 0))
        return htpsim_inspect_store(address, size_bytes);
    return address;
}

/* Checks an aligned load of one or two vectors, which drops the low 7 bits of its address. */
HTPSIM_CHECK void *htpsim_check_vector_load(void *address, unsigned size_bytes)
{
    unsigned watches = htpsim_watches(address, size_bytes, HTPSIM_VECTOR_BYTES);
    unsigned low_bits = (unsigned)address % HTPSIM_VECTOR_BYTES;
    if (__builtin_expect((watches & HTPSIM_WATCH_LOADS) | low_bits, 0))
        return htpsim_inspect_vector_load(address, size_bytes);
    return address;
}

/* Checks an aligned store of one or two vectors, which drops the low 7 bits of its address. */
HTPSIM_CHECK void *htpsim_check_vector_store(void *address, unsigned size_bytes)
{
    unsigned watches = htpsim_watches(address, size_bytes, HTPSIM_VECTOR_BYTES);
    unsigned low_bits = (unsigned)address % HTPSIM_VECTOR_BYTES;
    if (__builtin_expect((watches & HTPSIM_WATCH_STORES) | low_bits, 0))
        return htpsim_inspect_vector_store(address, size_bytes);
    return address;
}

#ifdef __cplusplus
}
#endif
