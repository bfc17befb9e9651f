/* HVX integer arithmetic: sums, differences, averages, extremes and counts of bits. */
#pragma once

#include "lanes.h"

/* Defines an instruction on vectors, and its form for pairs. */
#define V6_SINGLE_AND_DOUBLE(name, lane, result)                 \
    V6_VECTOR(name)(v6_##lane u, v6_##lane v) { return result; } \
    V6_PAIR(name##_dv)(v6_pair_##lane u, v6_pair_##lane v) { return result; }

V6_SINGLE_AND_DOUBLE(vaddb, ub, u + v)
V6_SINGLE_AND_DOUBLE(vaddh, uh, u + v)
V6_SINGLE_AND_DOUBLE(vaddw, uw, u + v)
V6_SINGLE_AND_DOUBLE(vsubb, ub, u - v)
V6_SINGLE_AND_DOUBLE(vsubh, uh, u - v)
V6_SINGLE_AND_DOUBLE(vsubw, uw, u - v)

#define V6_SATURATING(lane)                                       \
    V6_SINGLE_AND_DOUBLE(vadd##lane##sat, lane, v6_add_sat(u, v)) \
    V6_SINGLE_AND_DOUBLE(vsub##lane##sat, lane, v6_sub_sat(u, v))

V6_SATURATING(b)
V6_SATURATING(ub)
V6_SATURATING(h)
V6_SATURATING(uh)
V6_SATURATING(w)
V6_SATURATING(uw)

/* Flipping the top bit moves an unsigned byte into the signed range, and back. */
V6_VECTOR(vaddububb_sat)(v6_b u, v6_b v) { return v6_add_sat(u ^ -128, v) ^ -128; }
V6_VECTOR(vsubububb_sat)(v6_b u, v6_b v) { return v6_sub_sat(u ^ -128, v) ^ -128; }

/* The predicate chooses bytes of the result, whatever the width of its lanes. */
#define V6_CONDITIONAL(name)                                                               \
    V6_VECTOR(name##q)(v6_b q, v6_b x, v6_b u) { return v6_select(q, V6(name)(x, u), x); } \
    V6_VECTOR(name##nq)(v6_b q, v6_b x, v6_b u) { return v6_select(q, x, V6(name)(x, u)); }

V6_CONDITIONAL(vaddb)
V6_CONDITIONAL(vaddh)
V6_CONDITIONAL(vaddw)
V6_CONDITIONAL(vsubb)
V6_CONDITIONAL(vsubh)
V6_CONDITIONAL(vsubw)

/* Defines an instruction that gives the even lanes' results and the odd lanes', twice as wide. */
#define V6_WIDENING(name, u_lane, operator, v_lane)                         \
    V6_PAIR(name)(v6_vector u, v6_vector v)                                 \
    {                                                                       \
        return v6_pair_of(v6_even_##u_lane(u) operator v6_even_##v_lane(v), \
                          v6_odd_##u_lane(u) operator v6_odd_##v_lane(v));  \
    }

V6_WIDENING(vaddubh, ub, +, ub)
V6_WIDENING(vaddhw, h, +, h)
V6_WIDENING(vadduhw, uh, +, uh)
V6_WIDENING(vsububh, ub, -, ub)
V6_WIDENING(vsubhw, h, -, h)
V6_WIDENING(vsubuhw, uh, -, uh)

/* Defines the form of an instruction that adds its result to x, whose type is `sum`. */
#define V6_ACCUMULATING(name, sum, first, second) \
    V6_INLINE sum V6(name##_acc)(sum x, first u, second v) { return x + (sum)V6(name)(u, v); }

V6_ACCUMULATING(vaddubh, v6_pair_uh, v6_vector, v6_vector)
V6_ACCUMULATING(vaddhw, v6_pair_uw, v6_vector, v6_vector)
V6_ACCUMULATING(vadduhw, v6_pair_uw, v6_vector, v6_vector)

/* The carry into a word is the predicate's bit for its first byte. The carry out sets all four. */
V6_VECTOR(vaddcarry)(v6_uw u, v6_uw v, void *predicate)
{
    v6_uw *q = (v6_uw *)predicate;
    v6_uw partial = u + v, sum = partial - (v6_uw)((*q & 0xFF) != 0);
    *q = (partial < u) | (sum < partial);
    return sum;
}
V6_VECTOR(vsubcarry)(v6_uw u, v6_uw v, void *q) { return V6(vaddcarry)(u, ~v, q); }
V6_VECTOR(vaddcarrysat)(v6_w u, v6_w v, v6_w q)
{
    return v6_sat_w(v6_wide(u) + v6_wide(v) + v6_wide(q & 1));
}

/* The averages are written so that no sum needs a wider lane. */
#define V6_EXTREMES_AND_AVERAGES(lane)                                                        \
    V6_VECTOR(vavg##lane)(v6_##lane u, v6_##lane v) { return (u & v) + ((u ^ v) >> 1); }      \
    V6_VECTOR(vavg##lane##rnd)(v6_##lane u, v6_##lane v) { return (u | v) - ((u ^ v) >> 1); } \
    V6_VECTOR(vnavg##lane)(v6_##lane u, v6_##lane v) { return ((u ^ v) >> 1) - (~u & v); }    \
    V6_VECTOR(vmax##lane)(v6_##lane u, v6_##lane v) { return v6_max(u, v); }                  \
    V6_VECTOR(vmin##lane)(v6_##lane u, v6_##lane v) { return v6_min(u, v); }                  \
    V6_VECTOR(vabsdiff##lane)(v6_##lane u, v6_##lane v) { return v6_max(u, v) - v6_min(u, v); }

V6_EXTREMES_AND_AVERAGES(b)
V6_EXTREMES_AND_AVERAGES(ub)
V6_EXTREMES_AND_AVERAGES(h)
V6_EXTREMES_AND_AVERAGES(uh)
V6_EXTREMES_AND_AVERAGES(w)
V6_EXTREMES_AND_AVERAGES(uw)

#define V6_ABSOLUTE(lane)                                                       \
    V6_VECTOR(vabs##lane)(v6_##lane u) { return __builtin_elementwise_abs(u); } \
    V6_VECTOR(vabs##lane##_sat)(v6_##lane u) { return v6_max(u, v6_sub_sat((v6_##lane){0}, u)); }

V6_ABSOLUTE(b)
V6_ABSOLUTE(h)
V6_ABSOLUTE(w)

/* Counts of leading zeros, and of leading bits that equal the sign. */
#define V6_LEADING_BITS(lane, bits)                                       \
    V6_VECTOR(vcl0##lane)(v6_u##lane u)                                   \
    {                                                                     \
        return __builtin_elementwise_clzg(u, v6_splat(v6_u##lane, bits)); \
    }                                                                     \
    V6_VECTOR(vaddclb##lane)(v6_##lane u, v6_u##lane v)                   \
    {                                                                     \
        return (v6_u##lane)V6(vcl0##lane)(u ^ (u >> (bits - 1))) + v;     \
    }                                                                     \
    V6_VECTOR(vnormamt##lane)(v6_##lane u) { return V6(vaddclb##lane)(u, v6_repeat(-1)); }

V6_LEADING_BITS(h, 16)
V6_LEADING_BITS(w, 32)

V6_VECTOR(vpopcounth)(v6_uh u) { return __builtin_elementwise_popcount(u); }
