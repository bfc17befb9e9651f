/* The functions that `htpsim cc` calls before each load and store, in its edit of the LLVM IR.
 *
 * No file includes this one. It is compiled to bitcode, and inlined from there, so the user's code
 * sees none of its names. Each function returns the address that the access must use.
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

/* An aligned access to a variable needs no look at the shadow, but may still be off its boundary. */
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
