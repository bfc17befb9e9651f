/* HVX sums of two, three, four or six products, and sums of absolute differences. */
#pragma once

#include "arithmetic.h"
#include "lanes.h"
#include "multiply.h"

/* Each word gets the sum of the products of its two signed halfwords. */
V6_INLINE v6_w v6_dot_h(v6_h u, v6_h v) { return v6_avx2(__builtin_ia32_pmaddwd256, u, v); }

/* A sliding window. It starts `bits` into a lane of the low vector, and ends in the same lane of
 * the high one. */
#define V6_WINDOW(lane, width)                                 \
    V6_INLINE v6_##lane v6_window_##lane(v6_pair uu, int bits) \
    {                                                          \
        v6_##lane low = v6_low(uu), high = v6_high(uu);        \
        return low >> bits | high << 1 << (width - 1 - bits);  \
    }

V6_WINDOW(uh, 16)
V6_WINDOW(uw, 32)

/* Two products. */
V6_VECTOR(vdmpybus)(v6_ub u, int r)
{
    v6_pair products = V6(vmpybus)(u, r);
    return V6(vaddh)(v6_low(products), v6_high(products));
}
V6_VECTOR(vdmpyhb)(v6_h u, int r) { return v6_dot_h(u, v6_repeat_b_as_h(r)); }
V6_PAIR(vdmpybus_dv)(v6_pair uu, int r)
{
    return v6_pair_of(V6(vdmpybus)(v6_low(uu), r), V6(vdmpybus)(v6_window_uh(uu, 8), r));
}
V6_PAIR(vdmpyhb_dv)(v6_pair uu, int r)
{
    return v6_pair_of(V6(vdmpyhb)(v6_low(uu), r), V6(vdmpyhb)(v6_window_uw(uu, 16), r));
}

V6_ACCUMULATING(vdmpybus, v6_uh, v6_vector, int)
V6_ACCUMULATING(vdmpyhb, v6_uw, v6_vector, int)
V6_ACCUMULATING(vdmpybus_dv, v6_pair_uh, v6_pair, int)
V6_ACCUMULATING(vdmpyhb_dv, v6_pair_uw, v6_pair, int)

/* Two products with saturation, which comes once, after the accumulator is added. */
#define V6_SATURATING_DOT(name, first, second, products)                              \
    V6_VECTOR(name)(first u, second v)                                                \
    {                                                                                 \
        v6_pair both = products;                                                      \
        return v6_add_sat(v6_low(both), v6_high(both));                               \
    }                                                                                 \
    V6_VECTOR(name##_acc)(v6_w x, first u, second v)                                  \
    {                                                                                 \
        v6_pair both = products;                                                      \
        return v6_sat_w(v6_wide(x) + v6_wide(v6_low(both)) + v6_wide(v6_high(both))); \
    }

V6_SATURATING_DOT(vdmpyhvsat, v6_h, v6_h, V6(vmpyhv)(u, v))
V6_SATURATING_DOT(vdmpyhsat, v6_h, int, V6(vmpyh)(u, v))
V6_SATURATING_DOT(vdmpyhsusat, v6_h, int, V6(vmpyhus)(u, v6_repeat(v)))
V6_SATURATING_DOT(vdmpyhisat, v6_pair, int, V6(vmpyh)(v6_window_uw(u, 16), v))
V6_SATURATING_DOT(vdmpyhsuisat, v6_pair, int, V6(vmpyhus)(v6_window_uw(u, 16), v6_repeat(v)))

/* Two products, of the same lane in each vector of a pair. */
V6_PAIR(vmpabusv)(v6_pair uu, v6_pair vv)
{
    return V6(vmpybusv_acc)(V6(vmpybusv)(v6_low(uu), v6_low(vv)), v6_high(uu), v6_high(vv));
}
V6_PAIR(vmpabuuv)(v6_pair uu, v6_pair vv)
{
    return V6(vmpyubv_acc)(V6(vmpyubv)(v6_low(uu), v6_low(vv)), v6_high(uu), v6_high(vv));
}

/* The same, with the first two bytes of a scalar for even lanes and the last two for odd ones. */
#define V6_MULTIPLY_ADD(name, lane, byte, sum)                                        \
    V6_PAIR(name)(v6_pair uu, int r)                                                  \
    {                                                                                 \
        V6_VECTOR_OF(byte, 4) by = (V6_VECTOR_OF(byte, 4))r;                          \
        v6_w low = v6_low(uu), high = v6_high(uu);                                    \
        return v6_pair_of(v6_even_##lane(low) * by[0] + v6_even_##lane(high) * by[1], \
                          v6_odd_##lane(low) * by[2] + v6_odd_##lane(high) * by[3]);  \
    }                                                                                 \
    V6_ACCUMULATING(name, sum, v6_pair, int)

V6_MULTIPLY_ADD(vmpabus, ub, signed char, v6_pair_uh)
V6_MULTIPLY_ADD(vmpabuu, ub, unsigned char, v6_pair_uh)
V6_MULTIPLY_ADD(vmpahb, h, signed char, v6_pair_uw)
V6_MULTIPLY_ADD(vmpauhb, uh, signed char, v6_pair_uw)

/* Three taps: two products, and the next lane as it is. */
V6_PAIR(vtmpyb)(v6_pair uu, int r)
{
    v6_h first = v6_even_b(v6_low(uu)), second = v6_odd_b(v6_low(uu));
    v6_h third = v6_even_b(v6_high(uu)), fourth = v6_odd_b(v6_high(uu));
    v6_h even = v6_even_b(v6_repeat(r)), odd = v6_odd_b(v6_repeat(r));
    return v6_pair_of(first * even + second * odd + third, second * even + third * odd + fourth);
}
V6_PAIR(vtmpybus)(v6_pair uu, int r)
{
    return V6(vdmpybus_dv_acc)(v6_pair_of(v6_even_ub(v6_high(uu)), v6_odd_ub(v6_high(uu))), uu, r);
}
V6_PAIR(vtmpyhb)(v6_pair uu, int r)
{
    return V6(vdmpyhb_dv_acc)(v6_pair_of(v6_even_h(v6_high(uu)), v6_odd_h(v6_high(uu))), uu, r);
}

V6_ACCUMULATING(vtmpyb, v6_pair_uh, v6_pair, int)
V6_ACCUMULATING(vtmpybus, v6_pair_uh, v6_pair, int)
V6_ACCUMULATING(vtmpyhb, v6_pair_uw, v6_pair, int)

/* Four products of bytes. */
#define V6_DOT_OF_BYTES(name, u_lane, v_lane)                       \
    V6_VECTOR(name)(v6_vector u, v6_vector v)                       \
    {                                                               \
        return v6_dot_h(v6_even_##u_lane(u), v6_even_##v_lane(v)) + \
               v6_dot_h(v6_odd_##u_lane(u), v6_odd_##v_lane(v));    \
    }                                                               \
    V6_ACCUMULATING(name, v6_uw, v6_vector, v6_vector)

V6_DOT_OF_BYTES(vrmpybv, b, b)
V6_DOT_OF_BYTES(vrmpyubv, ub, ub)
V6_DOT_OF_BYTES(vrmpybusv, ub, b)
V6_VECTOR(vrmpyub)(v6_vector u, int r) { return V6(vrmpyubv)(u, v6_repeat(r)); }
V6_VECTOR(vrmpybus)(v6_vector u, int r) { return V6(vrmpybusv)(u, v6_repeat(r)); }
V6_ACCUMULATING(vrmpyub, v6_uw, v6_vector, int)
V6_ACCUMULATING(vrmpybus, v6_uw, v6_vector, int)

/* Sums of absolute differences from the parts of a scalar. */
V6_INLINE v6_w v6_differences_ub(v6_ub u, int r)
{
    return V6(vrmpyub)(V6(vabsdiffub)(u, v6_repeat(r)), 0x01010101);
}
V6_INLINE v6_w v6_differences_uh(v6_uh u, int r)
{
    v6_uh differences = V6(vabsdiffuh)(u, v6_repeat(r));
    return v6_even_uh(differences) + v6_odd_uh(differences);
}
V6_PAIR(vdsaduh)(v6_pair uu, int r)
{
    return v6_pair_of(v6_differences_uh(v6_low(uu), r), v6_differences_uh(v6_window_uw(uu, 16), r));
}
V6_ACCUMULATING(vdsaduh, v6_pair_uw, v6_pair, int)

/* Defines an instruction on two windows of four bytes, which start at bytes `first` and
 * `first` + 2. */
#define V6_SLIDING(name, on_window)                                        \
    V6_PAIR(name)(v6_pair uu, int r, int first)                            \
    {                                                                      \
        return v6_pair_of(on_window(v6_window_uw(uu, 8 * first), r),       \
                          on_window(v6_window_uw(uu, 8 * first + 16), r)); \
    }                                                                      \
    V6_PAIR(name##_acc)(v6_pair xx, v6_pair uu, int r, int first)          \
    {                                                                      \
        return V6(vaddw_dv)(xx, V6(name)(uu, r, first));                   \
    }

V6_SLIDING(vrmpyubi, V6(vrmpyub))
V6_SLIDING(vrmpybusi, V6(vrmpybus))
V6_SLIDING(vrsadubi, v6_differences_ub)

/* Six products, for a filter of three taps by two rows. The eight bytes that a word has in the two
 * vectors of uu are two rows of four columns, and each vector of vv has a row's coefficients. A
 * coefficient has ten bits: one of the first three bytes, and two bits of the fourth. */
V6_OUT_OF_LINE v6_vector v6_filter_row(v6_pair uu, int row, v6_w taps, int phase, int is_vertical)
{
    v6_w sum = v6_repeat(0);
    for (int tap = 0; tap < 3; tap++) {
        int column = (is_vertical ? tap : 2 - tap) + (phase < 2);
        int byte = is_vertical ? 2 * row + column % 2 : 2 * (column % 2) + row;
        v6_w samples = (column < 2 ? v6_low(uu) : v6_high(uu)) >> 8 * byte & 0xFF;
        sum += samples * ((taps >> 8 * tap & 0xFF) | taps << (6 - 2 * tap) >> 30 << 8);
    }
    return sum;
}

/* One vector of the result has both rows. The other has the one row that the phase leaves over. */
#define V6_FILTER(name, is_vertical)                                                       \
    V6_PAIR(name)(v6_pair uu, v6_pair vv, int phase)                                       \
    {                                                                                      \
        v6_vector both = v6_filter_row(uu, 0, v6_low(vv), phase, is_vertical) +            \
                         v6_filter_row(uu, 1, v6_high(vv), phase, is_vertical);            \
        if (phase % 2)                                                                     \
            return v6_pair_of(both, v6_filter_row(uu, 1, v6_low(vv), phase, is_vertical)); \
        return v6_pair_of(v6_filter_row(uu, 0, v6_high(vv), phase, is_vertical), both);    \
    }                                                                                      \
    V6_PAIR(name##_vxx)(v6_pair xx, v6_pair uu, v6_pair vv, int phase)                     \
    {                                                                                      \
        return V6(vaddw_dv)(xx, V6(name)(uu, vv, phase));                                  \
    }

V6_FILTER(v6mpyhubs10, 0)
V6_FILTER(v6mpyvubs10, 1)
