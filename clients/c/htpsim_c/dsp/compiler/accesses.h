/* The functions that `htpsim cc` calls before each load, store and division.
 *
 * No file includes this one. It is compiled to bitcode, and inlined from there, so the user's code
 * sees none of its names. Each function returns the address or the divisor that must be used.
 */
#include "dsp/runtime/checks.h"

#define EXPORTED __attribute__((always_inline, nodebug))

/* A helper's pointer often turns out, once the helper is inlined, to be a variable of its caller.
 * The check then goes, so that the variable can stay in registers.
 */
#define IS_IN_VARIABLE(address, size_bytes) (__builtin_object_size(address, 2) >= (size_bytes))

EXPORTED void *htpsim_before_load(void *address, unsigned size_bytes, unsigned align_bytes)
{
    if (IS_IN_VARIABLE(address, size_bytes))
        return address;
    return htpsim_check_load(address, size_bytes, align_bytes);
}

EXPORTED void *htpsim_before_store(void *address, unsigned size_bytes, unsigned align_bytes)
{
    if (IS_IN_VARIABLE(address, size_bytes))
        return address;
    return htpsim_check_store(address, size_bytes, align_bytes);
}

/* Hexagon needs the address of 2, 4 or 8 bytes to be a multiple of that size. */
HTPSIM_INSPECTS void *htpsim_inspect_scalar_load(void *address, unsigned size_bytes);
HTPSIM_INSPECTS void *htpsim_inspect_scalar_store(void *address, unsigned size_bytes);

HTPSIM_CHECK int htpsim_is_suspect(void *address, unsigned size_bytes, unsigned watches)
{
    return (htpsim_watches(address, size_bytes, size_bytes) & watches) ||
           (unsigned)address % size_bytes;
}

EXPORTED void *htpsim_before_scalar_load(void *address, unsigned size_bytes)
{
    if (IS_IN_VARIABLE(address, size_bytes))
        return address;
    if (__builtin_expect(htpsim_is_suspect(address, size_bytes, HTPSIM_WATCH_LOADS), 0))
        return htpsim_inspect_scalar_load(address, size_bytes);
    return address;
}

EXPORTED void *htpsim_before_scalar_store(void *address, unsigned size_bytes)
{
    if (IS_IN_VARIABLE(address, size_bytes))
        return address;
    if (__builtin_expect(htpsim_is_suspect(address, size_bytes, HTPSIM_WATCH_STORES), 0))
        return htpsim_inspect_scalar_store(address, size_bytes);
    return address;
}

/* An aligned access to a variable needs no look at the shadow, but may be off its boundary. */
EXPORTED void *htpsim_before_own_vector_load(void *address, unsigned size_bytes)
{
    if (__builtin_expect((unsigned)address % HTPSIM_VECTOR_BYTES, 0))
        return htpsim_inspect_vector_load(address, size_bytes);
    return address;
}

EXPORTED void *htpsim_before_own_vector_store(void *address, unsigned size_bytes)
{
    if (__builtin_expect((unsigned)address % HTPSIM_VECTOR_BYTES, 0))
        return htpsim_inspect_vector_store(address, size_bytes);
    return address;
}

EXPORTED void *htpsim_before_vector_load(void *address, unsigned size_bytes)
{
    if (IS_IN_VARIABLE(address, size_bytes))
        return htpsim_before_own_vector_load(address, size_bytes);
    return htpsim_check_vector_load(address, size_bytes);
}

EXPORTED void *htpsim_before_vector_store(void *address, unsigned size_bytes)
{
    if (IS_IN_VARIABLE(address, size_bytes))
        return htpsim_before_own_vector_store(address, size_bytes);
    return htpsim_check_vector_store(address, size_bytes);
}

__attribute__((cold, nomerge, nothrow, not_tail_called)) void htpsim_report_division_by_zero(void);

/* A divisor of zero would trap, so these return 1 in its place. */
EXPORTED unsigned htpsim_before_division_32(unsigned divisor)
{
    if (__builtin_expect(!divisor, 0))
        htpsim_report_division_by_zero();
    return divisor | !divisor;
}

EXPORTED unsigned long long htpsim_before_division_64(unsigned long long divisor)
{
    if (__builtin_expect(!divisor, 0))
        htpsim_report_division_by_zero();
    return divisor | !divisor;
}
