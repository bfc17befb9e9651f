/* HVX floating-point sums, products and comparisons. */
#pragma once

#include "float_conversion.h"
#include "float_formats.h"
#include "lanes.h"
#include "logic.h"

V6_INLINE v6_sf v6_add(v6_sf x, v6_sf y) { return x + y; }
V6_INLINE v6_sf v6_sub(v6_sf x, v6_sf y) { return x - y; }
V6_INLINE v6_sf v6_mul(v6_sf x, v6_sf y) { return x * y; }

/* A qfloat has no NaN, and an infinity is only a large number to it. So zero times anything is
 * zero, and so is anything less itself. Kernels rely on that for lanes that hold junk. */
V6_INLINE v6_sf v6_qf_add(v6_sf x, v6_sf y) { return (v6_sf)((v6_w)(x + y) & (x != -y)); }
V6_INLINE v6_sf v6_qf_sub(v6_sf x, v6_sf y) { return (v6_sf)((v6_w)(x - y) & (x != y)); }
V6_INLINE v6_sf v6_qf_mul(v6_sf x, v6_sf y) { return (v6_sf)((v6_w)(x * y) & (x != 0) & (y != 0)); }

/* A row has the instruction, its result's format, u's format, the operation and v's format. */
#define V6_FLOAT_32(name, result, first, operation, second)                             \
    V6_FLOAT_LINKAGE_##result v6_vector V6(name)(v6_vector u, v6_vector v)              \
    {                                                                                   \
        return v6_to_##result(v6_##operation(v6_from_##first(u), v6_from_##second(v))); \
    }
#define V6_FLOAT_LINKAGE_sf V6_INLINE
#define V6_FLOAT_LINKAGE_qf32 V6_OUT_OF_LINE

V6_FLOAT_32(vadd_sf_sf, sf, sf, add, sf)
V6_FLOAT_32(vsub_sf_sf, sf, sf, sub, sf)
V6_FLOAT_32(vmpy_sf_sf, sf, sf, mul, sf)
V6_FLOAT_32(vadd_sf, qf32, sf, qf_add, sf)
V6_FLOAT_32(vsub_sf, qf32, sf, qf_sub, sf)
V6_FLOAT_32(vmpy_qf32_sf, qf32, sf, qf_mul, sf)
V6_FLOAT_32(vadd_qf32, qf32, qf32, qf_add, qf32)
V6_FLOAT_32(vsub_qf32, qf32, qf32, qf_sub, qf32)
V6_FLOAT_32(vmpy_qf32, qf32, qf32, qf_mul, qf32)
V6_FLOAT_32(vadd_qf32_mix, qf32, qf32, qf_add, sf)
V6_FLOAT_32(vsub_qf32_mix, qf32, qf32, qf_sub, sf)

#define V6_ON_LANES(which, first, operation, second) \
    v6_##operation(v6_##which##_of(first, u), v6_##which##_of(second, v))

#define V6_FLOAT_16(name, result, first, operation, second)                    \
    V6_OUT_OF_LINE v6_vector V6(name)(v6_vector u, v6_vector v)                \
    {                                                                          \
        return v6_join_as(result, V6_ON_LANES(even, first, operation, second), \
                          V6_ON_LANES(odd, first, operation, second));         \
    }

V6_FLOAT_16(vadd_hf, qf16, hf, qf_add, hf)
V6_FLOAT_16(vsub_hf, qf16, hf, qf_sub, hf)
V6_FLOAT_16(vmpy_qf16_hf, qf16, hf, qf_mul, hf)
V6_FLOAT_16(vadd_qf16, qf16, qf16, qf_add, qf16)
V6_FLOAT_16(vsub_qf16, qf16, qf16, qf_sub, qf16)
V6_FLOAT_16(vmpy_qf16, qf16, qf16, qf_mul, qf16)
V6_FLOAT_16(vadd_qf16_mix, qf16, qf16, qf_add, hf)
V6_FLOAT_16(vsub_qf16_mix, qf16, qf16, qf_sub, hf)
V6_FLOAT_16(vmpy_qf16_mix_hf, qf16, qf16, qf_mul, hf)

V6_VECTOR(vadd_hf_hf)(v6_h u, v6_h v) { return (v6_h)((v6_hf)u + (v6_hf)v); }
V6_VECTOR(vsub_hf_hf)(v6_h u, v6_h v) { return (v6_h)((v6_hf)u - (v6_hf)v); }
V6_VECTOR(vmpy_hf_hf)(v6_h u, v6_h v) { return (v6_h)((v6_hf)u * (v6_hf)v); }

V6_VECTOR(vmpy_rt_sf)(v6_vector u, int r) { return V6(vmpy_qf32_sf)(u, v6_repeat(r)); }
V6_VECTOR(vmpy_rt_hf)(v6_vector u, int r) { return V6(vmpy_qf16_hf)(u, v6_repeat(r)); }
V6_VECTOR(vmpy_rt_qf16)(v6_vector u, int r) { return V6(vmpy_qf16_mix_hf)(u, v6_repeat(r)); }

#define V6_FLOAT_WIDENING(name, result, first, operation, second)                      \
    V6_FLOAT_LINKAGE_##result v6_pair V6(name)(v6_vector u, v6_vector v)               \
    {                                                                                  \
        return v6_pair_of(v6_to_##result(V6_ON_LANES(even, first, operation, second)), \
                          v6_to_##result(V6_ON_LANES(odd, first, operation, second))); \
    }

V6_FLOAT_WIDENING(vadd_sf_hf, sf, hf, add, hf)
V6_FLOAT_WIDENING(vsub_sf_hf, sf, hf, sub, hf)
V6_FLOAT_WIDENING(vmpy_sf_hf, sf, hf, mul, hf)
V6_FLOAT_WIDENING(vadd_sf_bf, sf, bf, add, bf)
V6_FLOAT_WIDENING(vsub_sf_bf, sf, bf, sub, bf)
V6_FLOAT_WIDENING(vmpy_sf_bf, sf, bf, mul, bf)
V6_FLOAT_WIDENING(vmpy_qf32_hf, qf32, hf, qf_mul, hf)
V6_FLOAT_WIDENING(vmpy_qf32_qf16, qf32, qf16, qf_mul, qf16)
V6_FLOAT_WIDENING(vmpy_qf32_mix_hf, qf32, qf16, qf_mul, hf)

/* Sums of products. Single precision holds the product of two 16-bit numbers exactly. */
V6_INLINE v6_pair v6_add_pairs(v6_pair xx, v6_pair yy)
{
    return v6_pair_of(V6(vadd_sf_sf)(v6_low(xx), v6_low(yy)),
                      V6(vadd_sf_sf)(v6_high(xx), v6_high(yy)));
}
V6_PAIR(vmpy_sf_hf_acc)(v6_pair xx, v6_h u, v6_h v)
{
    return v6_add_pairs(xx, V6(vmpy_sf_hf)(u, v));
}
V6_PAIR(vmpy_sf_bf_acc)(v6_pair xx, v6_h u, v6_h v)
{
    return v6_add_pairs(xx, V6(vmpy_sf_bf)(u, v));
}
V6_VECTOR(vmpy_hf_hf_acc)(v6_h x, v6_h u, v6_h v)
{
    v6_pair sums = V6(vmpy_sf_hf_acc)(V6(vcvt_sf_hf)(x), u, v);
    return V6(vcvt_hf_sf)(v6_low(sums), v6_high(sums));
}
V6_VECTOR(vdmpy_sf_hf)(v6_h u, v6_h v)
{
    v6_pair products = V6(vmpy_sf_hf)(u, v);
    return V6(vadd_sf_sf)(v6_low(products), v6_high(products));
}
V6_VECTOR(vdmpy_sf_hf_acc)(v6_w x, v6_h u, v6_h v)
{
    return V6(vadd_sf_sf)(x, V6(vdmpy_sf_hf)(u, v));
}

/* Half precision holds any f8 exactly, so these widen their operands first. */
#define V6_FLOAT_8(name, on_hf)                                 \
    V6_PAIR(name)(v6_b u, v6_b v)                               \
    {                                                           \
        v6_pair uu = V6(vcvt_hf_f8)(u), vv = V6(vcvt_hf_f8)(v); \
        return v6_pair_of(V6(on_hf)(v6_low(uu), v6_low(vv)),    \
                          V6(on_hf)(v6_high(uu), v6_high(vv))); \
    }

V6_FLOAT_8(vadd_hf_f8, vadd_hf_hf)
V6_FLOAT_8(vsub_hf_f8, vsub_hf_hf)
V6_FLOAT_8(vmpy_hf_f8, vmpy_hf_hf)
V6_PAIR(vmpy_hf_f8_acc)(v6_pair xx, v6_b u, v6_b v)
{
    v6_pair uu = V6(vcvt_hf_f8)(u), vv = V6(vcvt_hf_f8)(v);
    return v6_pair_of(V6(vmpy_hf_hf_acc)(v6_low(xx), v6_low(uu), v6_low(vv)),
                      V6(vmpy_hf_hf_acc)(v6_high(xx), v6_high(uu), v6_high(vv)));
}

/* Signs. An f8 zero or NaN has none. */
V6_VECTOR(vabs_sf)(v6_uw u) { return u & 0x7FFFFFFF; }
V6_VECTOR(vabs_hf)(v6_uh u) { return u & 0x7FFF; }
V6_VECTOR(vabs_f8)(v6_ub u) { return v6_select(u == 0x80, u, u & 0x7F); }
V6_VECTOR(vfneg_sf)(v6_uw u) { return u ^ 0x80000000; }
V6_VECTOR(vfneg_hf)(v6_uh u) { return u ^ 0x8000; }
V6_VECTOR(vfneg_f8)(v6_ub u) { return v6_select((u & 0x7F) == 0, u, u ^ 0x80); }

/* Turns a sign and a magnitude into an integer of the same order. A NaN lies beyond infinity. */
V6_INLINE v6_b v6_rank_b(v6_b u) { return ((u & 0x7F) ^ u >> 7) - (u >> 7); }
V6_INLINE v6_h v6_rank_h(v6_h u) { return ((u & 0x7FFF) ^ u >> 15) - (u >> 15); }
V6_INLINE v6_w v6_rank_w(v6_w u) { return ((u & 0x7FFFFFFF) ^ u >> 31) - (u >> 31); }

#define V6_FLOAT_ORDER(format, lane)                                                            \
    V6_COMPARISON(vgt##format, lane, v6_rank_##lane(u) > v6_rank_##lane(v))                     \
    V6_VECTOR(vmax_##format)(v6_w u, v6_w v) { return v6_select(V6(vgt##format)(u, v), u, v); } \
    V6_VECTOR(vmin_##format)(v6_w u, v6_w v) { return v6_select(V6(vgt##format)(u, v), v, u); }

V6_FLOAT_ORDER(sf, w)
V6_FLOAT_ORDER(hf, h)
V6_FLOAT_ORDER(bf, h)

/* The IEEE forms give a NaN if either operand is one. */
#define V6_IEEE_EXTREMES(format, lane, is_nan, nan)                                \
    V6_INLINE v6_w v6_choose_##format(v6_w take_u, v6_##lane u, v6_##lane v)       \
    {                                                                              \
        v6_w chosen = v6_select(take_u, u, v);                                     \
        return v6_select(is_nan(u) | is_nan(v), v6_splat(v6_##lane, nan), chosen); \
    }                                                                              \
    V6_VECTOR(vfmax_##format)(v6_##lane u, v6_##lane v)                            \
    {                                                                              \
        return v6_choose_##format(v6_rank_##lane(u) > v6_rank_##lane(v), u, v);    \
    }                                                                              \
    V6_VECTOR(vfmin_##format)(v6_##lane u, v6_##lane v)                            \
    {                                                                              \
        return v6_choose_##format(v6_rank_##lane(u) < v6_rank_##lane(v), u, v);    \
    }

#define v6_is_nan_sf(u) ((u & 0x7FFFFFFF) > 0x7F800000)
#define v6_is_nan_hf(u) ((u & 0x7FFF) > 0x7C00)
#define v6_is_nan_f8(u) (u == -128)

V6_IEEE_EXTREMES(sf, w, v6_is_nan_sf, 0x7FFFFFFF)
V6_IEEE_EXTREMES(hf, h, v6_is_nan_hf, 0x7FFF)
V6_IEEE_EXTREMES(f8, b, v6_is_nan_f8, -128)
