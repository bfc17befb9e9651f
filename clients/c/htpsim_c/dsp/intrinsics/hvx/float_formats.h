/* HVX's floating-point formats, to and from IEEE single precision, in which htpsim computes.
 *
 * Each v6_from_FORMAT reads the low bits of every word, and each v6_to_FORMAT writes them.
 *
 * The two qfloat formats have a signed mantissa whose last bit is an implied 1, above an exponent:
 *
 *     qf32 = ((int32 >> 7) | 1) * 2^((bits & 255) - 150)
 *     qf16 = ((int16 >> 4) | 1) * 2^((bits & 31) - 25)
 *
 * A mantissa need not be normalized, so dropping its trailing zeros holds an IEEE result exactly.
 * That gives the IEEE rounding of v79, whose registers have extra bits for it. Earlier chips round
 * more coarsely. */
#pragma once

#include "lanes.h"

typedef V6_VECTOR_OF(float, 128) v6_sf;
typedef V6_VECTOR_OF(_Float16, 128) v6_hf;
typedef V6_VECTOR_OF(_Float16, 64) v6_32_hf;
typedef V6_VECTOR_OF(unsigned short, 64) v6_32_uh;

V6_INLINE v6_sf v6_float(v6_w integers) { return v6_convert(integers, v6_sf); }
V6_INLINE v6_sf v6_power_of_two(v6_w exponent) { return (v6_sf)((exponent + 127) << 23); }
V6_INLINE v6_w v6_exponent(v6_sf x) { return ((v6_w)x >> 23 & 255) - 127; }
V6_INLINE v6_sf v6_nearest(v6_sf x) { return __builtin_elementwise_roundeven(x); }

/* Saturates to a range, and then truncates. A NaN gives the top of the range. */
V6_INLINE v6_w v6_integer(v6_sf x, float lowest, float highest)
{
    x = (v6_sf)v6_select(x < highest, (v6_w)x, (v6_w)v6_splat(v6_sf, highest));
    x = (v6_sf)v6_select(x > lowest, (v6_w)x, (v6_w)v6_splat(v6_sf, lowest));
    return v6_convert(x, v6_w);
}

V6_INLINE v6_sf v6_from_sf(v6_w u) { return (v6_sf)u; }
V6_INLINE v6_w v6_to_sf(v6_sf x) { return (v6_w)x; }

V6_INLINE v6_sf v6_from_hf(v6_uw u) { return v6_convert((v6_32_hf)v6_convert(u, v6_32_uh), v6_sf); }
V6_INLINE v6_w v6_to_hf(v6_sf x) { return v6_convert((v6_32_uh)v6_convert(x, v6_32_hf), v6_w); }

V6_INLINE v6_sf v6_from_bf(v6_uw u) { return (v6_sf)(u << 16); }
V6_INLINE v6_w v6_to_bf(v6_sf x)
{
    v6_uw bits = (v6_uw)x;
    return v6_select(x == x, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16, v6_repeat(0x7FFF));
}

/* Packs mantissa * 2^exponent, where the exponent is biased. If dropping the mantissa's trailing
 * zeros would pass the highest exponent, they stay, and the implied 1 costs one last place. */
V6_INLINE v6_w v6_qfloat(v6_w mantissa, v6_w exponent, int exponent_bits, int highest)
{
    v6_w zeros = v6_exponent(v6_float(mantissa & -mantissa)) & 31;
    zeros &= exponent + zeros <= highest;
    return (mantissa >> zeros >> 1 << exponent_bits) | (exponent + zeros);
}

/* Exponent 0 is read as zero and 255 as infinity, so subnormals are lost and NaNs are infinite. */
V6_INLINE v6_sf v6_from_qf32(v6_w u)
{
    return v6_float(u >> 7 | 1) * 0x1p-23f * (v6_sf)((u & 255) << 23);
}
V6_INLINE v6_w v6_to_qf32(v6_sf x)
{
    v6_w exponent = v6_exponent(x) + 127;
    v6_w mantissa = v6_convert((v6_sf)(((v6_uw)x & 0x807FFFFF) | 150 << 23), v6_w);
    return v6_qfloat(mantissa, exponent, 8, 254) & (exponent != 0);
}

/* All bits clear is read as zero. Exponent 31 is finite, and too large for half precision. */
V6_INLINE v6_sf v6_from_qf16(v6_w u)
{
    u = v6_even_h(u);
    return v6_float((u >> 4 | 1) & (u != 0)) * v6_power_of_two((u & 31) - 25);
}
V6_INLINE v6_w v6_to_qf16(v6_sf x)
{
    v6_w exponent = v6_clamp(v6_w, v6_exponent(x) + 15, 1, 31);
    v6_w mantissa = v6_integer(v6_nearest(x * v6_power_of_two(25 - exponent)), -2048, 2048);
    /* Rounding may carry into a twelfth bit, which fits only if its eleven zeros can be dropped. */
    mantissa += (mantissa == 2048) & (exponent > 31 - 11);
    return v6_qfloat(mantissa, exponent, 5, 31) & (mantissa != 0);
}

/* f8 has a sign, four bits of exponent with a bias of 8, and three of mantissa. It has no infinity,
 * and the pattern for negative zero is its NaN. */
V6_INLINE v6_sf v6_from_f8(v6_w u)
{
    v6_w exponent = u >> 3 & 15, mantissa = (u & 7) | (8 & (exponent != 0));
    v6_sf size = v6_float(mantissa) * v6_power_of_two(v6_max(exponent, v6_repeat(1)) - 11);
    return (v6_sf)v6_select((u & 255) == 0x80, v6_repeat(0x7FFFFFFF), (v6_w)size | u >> 7 << 31);
}
V6_INLINE v6_w v6_to_f8(v6_sf x)
{
    v6_w exponent = v6_clamp(v6_w, v6_exponent(x) + 8, 1, 16);
    v6_sf scaled = __builtin_elementwise_abs(x) * v6_power_of_two(11 - exponent);
    v6_w size = (exponent - 1) * 8 + v6_integer(v6_nearest(scaled), 0, 16);
    return v6_select(size < 128, size | (0x80 & (x < 0) & (size != 0)), v6_repeat(0x80));
}

/* The same for a whole vector of a 16-bit format, by its even lanes and its odd ones. */
#define v6_even_of(format, u) v6_from_##format(u)
#define v6_odd_of(format, u) v6_from_##format(v6_odd_uh(u))
#define v6_join_as(format, even, odd) v6_join_h(v6_to_##format(even), v6_to_##format(odd))
