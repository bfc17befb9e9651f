/* HVX moves, bitwise logic, comparisons and predicates. */
#pragma once

#include "lanes.h"

V6_VECTOR(vd0)(void) { return v6_repeat(0); }
V6_PAIR(vdd0)(void) { return (v6_pair){0}; }
V6_VECTOR(vassign)(v6_vector u) { return u; }
V6_PAIR(vassignp)(v6_pair uu) { return uu; }
V6_VECTOR(lo)(v6_pair uu) { return v6_low(uu); }
V6_VECTOR(hi)(v6_pair uu) { return v6_high(uu); }
V6_PAIR(vcombine)(v6_vector u, v6_vector v) { return v6_pair_of(v, u); }

V6_VECTOR(lvsplatb)(int r) { return v6_splat(v6_ub, (unsigned char)r); }
V6_VECTOR(lvsplath)(int r) { return v6_splat(v6_uh, (unsigned short)r); }
V6_VECTOR(lvsplatw)(int r) { return v6_repeat(r); }

V6_INLINE int V6(extractw)(v6_w u, int r) { return u[(r & 127) / 4]; }
V6_VECTOR(vinsertwr)(v6_w x, int r)
{
    x[0] = r;
    return x;
}

V6_VECTOR(vand)(v6_w u, v6_w v) { return u & v; }
V6_VECTOR(vor)(v6_w u, v6_w v) { return u | v; }
V6_VECTOR(vxor)(v6_w u, v6_w v) { return u ^ v; }
V6_VECTOR(vnot)(v6_w u) { return ~u; }

V6_VECTOR(pred_and)(v6_b s, v6_b t) { return s & t; }
V6_VECTOR(pred_and_n)(v6_b s, v6_b t) { return s & ~t; }
V6_VECTOR(pred_or)(v6_b s, v6_b t) { return s | t; }
V6_VECTOR(pred_or_n)(v6_b s, v6_b t) { return s | ~t; }
V6_VECTOR(pred_xor)(v6_b s, v6_b t) { return s ^ t; }
V6_VECTOR(pred_not)(v6_b s) { return ~s; }
V6_VECTOR(shuffeqh)(v6_b s, v6_b t) { return v6_join_b(t, s); }
V6_VECTOR(shuffeqw)(v6_b s, v6_b t) { return v6_join_h(t, s); }

V6_INLINE v6_b v6_byte_numbers(void) { return (v6_b){V6_LIST_128(V6_FROM, 0, 0)}; }

/* Both set the first r % 128 bytes. For a multiple of 128 the first sets none, the second all. */
V6_VECTOR(pred_scalar2)(int r) { return v6_byte_numbers() < (signed char)(r & 127); }
V6_VECTOR(pred_scalar2v2)(unsigned r) { return v6_byte_numbers() <= (signed char)((r - 1) & 127); }

/* Clang's header passes every predicate through vandvrt and vandqrt, with r = -1. */
V6_VECTOR(vandvrt)(v6_b u, int r) { return (u & (v6_b)v6_repeat(r)) != 0; }
V6_VECTOR(vandqrt)(v6_b q, int r) { return q & (v6_b)v6_repeat(r); }
V6_VECTOR(vandnqrt)(v6_b q, int r) { return V6(vandqrt)(~q, r); }
V6_VECTOR(vandvrt_acc)(v6_vector x, v6_b u, int r) { return x | V6(vandvrt)(u, r); }
V6_VECTOR(vandqrt_acc)(v6_vector x, v6_b q, int r) { return x | V6(vandqrt)(q, r); }
V6_VECTOR(vandnqrt_acc)(v6_vector x, v6_b q, int r) { return x | V6(vandnqrt)(q, r); }
V6_VECTOR(vandvqv)(v6_b q, v6_b u) { return q & u; }
V6_VECTOR(vandvnqv)(v6_b q, v6_b u) { return ~q & u; }
V6_VECTOR(vmux)(v6_b q, v6_b u, v6_b v) { return v6_select(q, u, v); }
V6_PAIR(vswap)(v6_b q, v6_b u, v6_b v)
{
    return v6_pair_of(v6_select(q, u, v), v6_select(q, v, u));
}

/* Defines a comparison, and the forms that combine it with a predicate. */
#define V6_COMPARISON(name, lane, result)                                             \
    V6_VECTOR(name)(v6_##lane u, v6_##lane v) { return result; }                      \
    V6_VECTOR(name##_and)(v6_vector q, v6_w u, v6_w v) { return q & V6(name)(u, v); } \
    V6_VECTOR(name##_or)(v6_vector q, v6_w u, v6_w v) { return q | V6(name)(u, v); }  \
    V6_VECTOR(name##_xor)(v6_vector q, v6_w u, v6_w v) { return q ^ V6(name)(u, v); }

V6_COMPARISON(veqb, b, u == v)
V6_COMPARISON(veqh, h, u == v)
V6_COMPARISON(veqw, w, u == v)
V6_COMPARISON(vgtb, b, u > v)
V6_COMPARISON(vgth, h, u > v)
V6_COMPARISON(vgtw, w, u > v)
V6_COMPARISON(vgtub, ub, u > v)
V6_COMPARISON(vgtuh, uh, u > v)
V6_COMPARISON(vgtuw, uw, u > v)

/* Each lane gets the number of bits that are set up to its own last byte. */
V6_OUT_OF_LINE v6_vector V6(vprefixqb)(v6_ub q)
{
    v6_ub counts = q & 1;
    for (int k = 1; k < 128; k++)
        counts[k] += counts[k - 1];
    return counts;
}
V6_VECTOR(vprefixqh)(v6_b q) { return (v6_uh)V6(vprefixqb)(q) >> 8; }
V6_VECTOR(vprefixqw)(v6_b q) { return (v6_uw)V6(vprefixqb)(q) >> 24; }
