/* HVX instructions that touch memory: masked stores, gathers and scatters. */
#pragma once

#include "lanes.h"
#include "permute.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The elements of a gather or a scatter. Those that lie beyond `last_offset` are dropped. */
struct v6_elements {
    v6_pair_uw offsets; /* From `base`, one for each element. */
    v6_ub enabled;      /* A predicate on the bytes of the vector. */
    unsigned base, last_offset, element_bytes;
};

/* Each takes its return address as the site of its accesses, so calls must not be merged. */
#define V6_TOUCHES_MEMORY __attribute__((nomerge, nothrow, not_tail_called))
V6_TOUCHES_MEMORY void htpsim_masked_store(v6_ub enabled, const volatile void *address, v6_ub data);
V6_TOUCHES_MEMORY void htpsim_gather(const volatile void *to, struct v6_elements elements);
V6_TOUCHES_MEMORY void htpsim_scatter(struct v6_elements elements, v6_ub data, int adds);

#ifdef __cplusplus
}
#endif

#define V6_MASKED_STORE(name, enabled)                                             \
    V6_ALWAYS_INLINE void V6(name)(v6_ub q, const volatile void *address, v6_ub u) \
    {                                                                              \
        htpsim_masked_store(enabled, address, u);                                  \
    }

V6_MASKED_STORE(vS32b_qpred_ai, q)
V6_MASKED_STORE(vS32b_nqpred_ai, ~q)
V6_MASKED_STORE(vS32b_nt_qpred_ai, q)
V6_MASKED_STORE(vS32b_nt_nqpred_ai, ~q)

/* Defines the gathers and scatters for one kind of offsets, which `in_order` makes a word each. */
#define V6_GATHER_AND_SCATTER(suffix, type, in_order, element_bytes)                              \
    V6_ALWAYS_INLINE struct v6_elements v6_elements_##suffix(v6_ub q, int base, int last, type v) \
    {                                                                                             \
        struct v6_elements elements = {in_order, q, (unsigned)base, (unsigned)last, element_bytes}; \
        return elements;                                                                          \
    }                                                                                             \
    V6_ALWAYS_INLINE void V6(vgatherm##suffix##q)(const volatile void *to, v6_ub q, int base,     \
                                                  int last, type v)                               \
    {                                                                                             \
        htpsim_gather(to, v6_elements_##suffix(q, base, last, v));                                \
    }                                                                                             \
    V6_ALWAYS_INLINE void V6(vgatherm##suffix)(const volatile void *to, int base, int last, type v) \
    {                                                                                             \
        htpsim_gather(to, v6_elements_##suffix(v6_repeat(-1), base, last, v));                    \
    }                                                                                             \
    V6_ALWAYS_INLINE void V6(vscatterm##suffix##q)(v6_ub q, int base, int last, type v, v6_ub u)  \
    {                                                                                             \
        htpsim_scatter(v6_elements_##suffix(q, base, last, v), u, 0);                             \
    }                                                                                             \
    V6_ALWAYS_INLINE void V6(vscatterm##suffix)(int base, int last, type v, v6_ub u)              \
    {                                                                                             \
        htpsim_scatter(v6_elements_##suffix(v6_repeat(-1), base, last, v), u, 0);                 \
    }                                                                                             \
    V6_ALWAYS_INLINE void V6(vscatterm##suffix##_add)(int base, int last, type v, v6_ub u)        \
    {                                                                                             \
        htpsim_scatter(v6_elements_##suffix(v6_repeat(-1), base, last, v), u, 1);                 \
    }

V6_GATHER_AND_SCATTER(w, v6_uw, v6_pair_of(v, v6_repeat(0)), 4)
V6_GATHER_AND_SCATTER(h, v6_uh, V6(vunpackuh)(v), 2)
V6_GATHER_AND_SCATTER(hw, v6_pair, V6(vshuffvdd)(v6_high(v), v6_low(v), -4), 2)
