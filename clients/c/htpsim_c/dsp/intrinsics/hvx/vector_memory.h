/* HVX instructions that touch memory: masked stores, gathers and scatters. */
#pragma once

#include "lanes.h"
#include "permute.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef const volatile void *v6_address;

/* The elements of a gather or a scatter. Those that lie beyond `last_offset` are dropped. */
struct v6_elements {
    v6_pair_uw offsets; /* From `base`, one for each element. */
    v6_ub enabled;      /* A predicate on the bytes of the vector. */
    unsigned base, last_offset, element_bytes;
};

/* Each takes its return address as the site of its accesses, so calls must not be merged. */
#define V6_TOUCHES_MEMORY __attribute__((nomerge, nothrow, not_tail_called))
V6_TOUCHES_MEMORY void htpsim_masked_store(v6_ub enabled, v6_address address, v6_ub data);
V6_TOUCHES_MEMORY void htpsim_gather(v6_address to, struct v6_elements elements);
V6_TOUCHES_MEMORY void htpsim_scatter(struct v6_elements elements, v6_ub data, int adds);

#ifdef __cplusplus
}
#endif

/* These are always inlined, so that the return address is in the user's function. */
#define V6_VOID(name) V6_ALWAYS_INLINE void V6(name)

V6_VOID(vS32b_qpred_ai)(v6_ub q, v6_address to, v6_ub u) { htpsim_masked_store(q, to, u); }
V6_VOID(vS32b_nqpred_ai)(v6_ub q, v6_address to, v6_ub u) { htpsim_masked_store(~q, to, u); }
V6_VOID(vS32b_nt_qpred_ai)(v6_ub q, v6_address to, v6_ub u) { htpsim_masked_store(q, to, u); }
V6_VOID(vS32b_nt_nqpred_ai)(v6_ub q, v6_address to, v6_ub u) { htpsim_masked_store(~q, to, u); }

V6_ALWAYS_INLINE struct v6_elements v6_elements_of(v6_ub q, unsigned base, unsigned last,
                                                   v6_pair offsets, unsigned element_bytes)
{
    struct v6_elements elements = {offsets, q, base, last, element_bytes};
    return elements;
}

/* Defines the gathers and scatters for one kind of offsets, which `in_order` makes a word each. */
#define V6_GATHER_AND_SCATTER(kind, type, in_order, bytes)                                \
    V6_VOID(vgatherm##kind##q)(v6_address to, v6_ub q, int base, int last, type v)        \
    {                                                                                     \
        htpsim_gather(to, v6_elements_of(q, base, last, in_order, bytes));                \
    }                                                                                     \
    V6_VOID(vgatherm##kind)(v6_address to, int base, int last, type v)                    \
    {                                                                                     \
        V6(vgatherm##kind##q)(to, v6_repeat(-1), base, last, v);                          \
    }                                                                                     \
    V6_VOID(vscatterm##kind##q)(v6_ub q, int base, int last, type v, v6_ub u)             \
    {                                                                                     \
        htpsim_scatter(v6_elements_of(q, base, last, in_order, bytes), u, 0);             \
    }                                                                                     \
    V6_VOID(vscatterm##kind)(int base, int last, type v, v6_ub u)                         \
    {                                                                                     \
        V6(vscatterm##kind##q)(v6_repeat(-1), base, last, v, u);                          \
    }                                                                                     \
    V6_VOID(vscatterm##kind##_add)(int base, int last, type v, v6_ub u)                   \
    {                                                                                     \
        htpsim_scatter(v6_elements_of(v6_repeat(-1), base, last, in_order, bytes), u, 1); \
    }

V6_GATHER_AND_SCATTER(w, v6_uw, v6_pair_of(v, v6_repeat(0)), 4)
V6_GATHER_AND_SCATTER(h, v6_uh, V6(vunpackuh)(v), 2)
V6_GATHER_AND_SCATTER(hw, v6_pair, V6(vshuffvdd)(v6_high(v), v6_low(v), -4), 2)
