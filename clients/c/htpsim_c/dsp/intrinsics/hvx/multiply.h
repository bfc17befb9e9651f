/* HVX integer products of one lane by one lane. */
#pragma once

#include "arithmetic.h"
#include "lanes.h"

/* The bytes or halfwords of a scalar, each extended to a whole lane, and repeated. */
#define V6_MODULO(k, n) (k % n)
#define V6_REPEAT_EXTENDED(name, part, lane, count)                                       \
    V6_INLINE v6_##lane name(int r)                                                       \
    {                                                                                     \
        V6_VECTOR_OF(part, 4) parts = (V6_VECTOR_OF(part, 4))r;                           \
        return v6_convert(v6_shuffle(parts, parts, count, V6_MODULO, (4 / sizeof(part))), \
                          v6_##lane);                                                     \
    }

V6_REPEAT_EXTENDED(v6_repeat_b_as_h, signed char, h, 64)
V6_REPEAT_EXTENDED(v6_repeat_b_as_w, signed char, w, 32)
V6_REPEAT_EXTENDED(v6_repeat_ub_as_w, unsigned char, w, 32)
V6_REPEAT_EXTENDED(v6_repeat_h_as_w, short, w, 32)

/* Products that are twice as wide as their factors. */
V6_WIDENING(vmpybv, b, *, b)
V6_WIDENING(vmpyubv, ub, *, ub)
V6_WIDENING(vmpybusv, ub, *, b)
V6_WIDENING(vmpyhv, h, *, h)
V6_WIDENING(vmpyuhv, uh, *, uh)
V6_WIDENING(vmpyhus, h, *, uh)
V6_PAIR(vmpyub)(v6_vector u, int r) { return V6(vmpyubv)(u, v6_repeat(r)); }
V6_PAIR(vmpybus)(v6_vector u, int r) { return V6(vmpybusv)(u, v6_repeat(r)); }
V6_PAIR(vmpyh)(v6_vector u, int r) { return V6(vmpyhv)(u, v6_repeat(r)); }
V6_PAIR(vmpyuh)(v6_vector u, int r) { return V6(vmpyuhv)(u, v6_repeat(r)); }
V6_VECTOR(vmpyuhe)(v6_uw u, unsigned r) { return (u & 0xFFFF) * (r & 0xFFFF); }

V6_ACCUMULATING(vmpybv, v6_pair_uh, v6_vector, v6_vector)
V6_ACCUMULATING(vmpyubv, v6_pair_uh, v6_vector, v6_vector)
V6_ACCUMULATING(vmpybusv, v6_pair_uh, v6_vector, v6_vector)
V6_ACCUMULATING(vmpyhv, v6_pair_uw, v6_vector, v6_vector)
V6_ACCUMULATING(vmpyuhv, v6_pair_uw, v6_vector, v6_vector)
V6_ACCUMULATING(vmpyhus, v6_pair_uw, v6_vector, v6_vector)
V6_ACCUMULATING(vmpyub, v6_pair_uh, v6_vector, int)
V6_ACCUMULATING(vmpybus, v6_pair_uh, v6_vector, int)
V6_ACCUMULATING(vmpyh, v6_pair_uw, v6_vector, int)
V6_ACCUMULATING(vmpyuh, v6_pair_uw, v6_vector, int)
V6_ACCUMULATING(vmpyuhe, v6_uw, v6_vector, int)
V6_PAIR(vmpyhsat_acc)(v6_pair_w xx, v6_vector u, int r)
{
    return v6_add_sat(xx, (v6_pair_w)V6(vmpyh)(u, r));
}

/* Products of which the low bits are kept. */
V6_VECTOR(vmpyih)(v6_h u, v6_h v) { return u * v; }
V6_VECTOR(vmpyihb)(v6_h u, int r) { return u * v6_repeat_b_as_h(r); }
V6_VECTOR(vmpyiwb)(v6_w u, int r) { return u * v6_repeat_b_as_w(r); }
V6_VECTOR(vmpyiwub)(v6_w u, int r) { return u * v6_repeat_ub_as_w(r); }
V6_VECTOR(vmpyiwh)(v6_w u, int r) { return u * v6_repeat_h_as_w(r); }
V6_VECTOR(vmpyiewh)(v6_w u, v6_h v) { return u * v6_even_h(v); }
V6_VECTOR(vmpyiewuh)(v6_w u, v6_uh v) { return u * v6_even_uh(v); }
V6_VECTOR(vmpyiowh)(v6_w u, v6_h v) { return u * v6_odd_h(v); }
V6_VECTOR(vmpyieoh)(v6_h u, v6_h v) { return v6_even_h(u) * v6_odd_h(v) << 16; }

V6_ACCUMULATING(vmpyih, v6_uh, v6_vector, v6_vector)
V6_ACCUMULATING(vmpyihb, v6_uh, v6_vector, int)
V6_ACCUMULATING(vmpyiwb, v6_uw, v6_vector, int)
V6_ACCUMULATING(vmpyiwub, v6_uw, v6_vector, int)
V6_ACCUMULATING(vmpyiwh, v6_uw, v6_vector, int)
V6_ACCUMULATING(vmpyiewh, v6_uw, v6_vector, v6_vector)
V6_ACCUMULATING(vmpyiewuh, v6_uw, v6_vector, v6_vector)

/* Products of halfwords of which the high bits are kept, as for fractions. */
V6_INLINE v6_h v6_fraction_product(v6_h u, v6_h v, int rounding)
{
    v6_pair_w products = ((v6_pair_w)V6(vmpyhv)(u, v) + rounding) >> 15;
    return v6_join_h(v6_sat_h(v6_low(products)), v6_sat_h(v6_high(products)));
}
V6_VECTOR(vmpyhvsrs)(v6_h u, v6_h v) { return v6_fraction_product(u, v, 1 << 14); }
V6_VECTOR(vmpyhsrs)(v6_h u, int r) { return v6_fraction_product(u, v6_repeat(r), 1 << 14); }
V6_VECTOR(vmpyhss)(v6_h u, int r) { return v6_fraction_product(u, v6_repeat(r), 0); }
V6_VECTOR(vmpyuhvs)(v6_uh u, v6_uh v)
{
    return v6_convert(v6_convert(u, v6_pair_uw) * v6_convert(v, v6_pair_uw) >> 16, v6_uh);
}

/* The two steps of a product of words: by the even halfword of v, and then by the odd one. */
V6_INLINE v6_pair_d v6_by_even(v6_w u, v6_w v) { return v6_wide(u) * v6_wide(v6_even_uh(v)); }
V6_INLINE v6_pair_d v6_by_odd(v6_w x, v6_w u, v6_w v)
{
    return v6_wide(x) + v6_wide(u) * v6_wide(v6_odd_h(v));
}
V6_VECTOR(vmpyewuh)(v6_w u, v6_w v) { return v6_wrap_w(v6_by_even(u, v) >> 16); }
V6_VECTOR(vmpyowh_sacc)(v6_w x, v6_w u, v6_w v) { return v6_sat_w(v6_by_odd(x, u, v) >> 15); }
V6_VECTOR(vmpyowh_rnd_sacc)(v6_w x, v6_w u, v6_w v)
{
    return v6_sat_w((v6_by_odd(x, u, v) + (1 << 14)) >> 15);
}
V6_VECTOR(vmpyowh)(v6_w u, v6_w v) { return V6(vmpyowh_sacc)(v6_repeat(0), u, v); }
V6_VECTOR(vmpyowh_rnd)(v6_w u, v6_w v) { return V6(vmpyowh_rnd_sacc)(v6_repeat(0), u, v); }

V6_PAIR(vmpyewuh_64)(v6_w u, v6_w v)
{
    v6_pair_d product = v6_by_even(u, v);
    return v6_pair_of(v6_wrap_w(product << 16), v6_wrap_w(product >> 16));
}
V6_PAIR(vmpyowh_64_acc)(v6_pair xx, v6_w u, v6_w v)
{
    v6_pair_d sum = v6_by_odd(v6_high(xx), u, v);
    return v6_pair_of(v6_join_h(v6_odd_uh(v6_low(xx)), v6_wrap_w(sum)), v6_wrap_w(sum >> 16));
}
