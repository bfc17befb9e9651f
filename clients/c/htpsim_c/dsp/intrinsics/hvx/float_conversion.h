/* HVX conversions between floating-point formats, and to and from integers. */
#pragma once

#include "float_formats.h"
#include "lanes.h"

V6_VECTOR(vassign_fp)(v6_vector u) { return u; }

/* Between floating-point formats. */
V6_OUT_OF_LINE v6_vector V6(vconv_sf_qf32)(v6_w u) { return v6_to_sf(v6_from_qf32(u)); }
V6_OUT_OF_LINE v6_vector V6(vconv_hf_qf16)(v6_h u)
{
    return v6_join_as(hf, v6_even_of(qf16, u), v6_odd_of(qf16, u));
}
V6_OUT_OF_LINE v6_vector V6(vconv_hf_qf32)(v6_pair uu)
{
    return v6_join_as(hf, v6_from_qf32(v6_low(uu)), v6_from_qf32(v6_high(uu)));
}
/* This one is from v81. It lets a project that builds a skel for each chip finish its build. */
V6_OUT_OF_LINE v6_vector V6(vconv_qf32_sf)(v6_w u) { return v6_to_qf32(v6_from_sf(u)); }
V6_VECTOR(vcvt_hf_sf)(v6_w u, v6_w v) { return v6_join_as(hf, v6_from_sf(u), v6_from_sf(v)); }
V6_VECTOR(vcvt_bf_sf)(v6_w u, v6_w v) { return v6_join_as(bf, v6_from_sf(u), v6_from_sf(v)); }
V6_PAIR(vcvt_sf_hf)(v6_h u)
{
    return v6_pair_of(v6_to_sf(v6_even_of(hf, u)), v6_to_sf(v6_odd_of(hf, u)));
}

V6_INLINE v6_h v6_hf_from_f8(v6_h u) { return v6_join_as(hf, v6_even_of(f8, u), v6_odd_of(f8, u)); }
V6_INLINE v6_h v6_f8_from_hf(v6_h u) { return v6_join_as(f8, v6_even_of(hf, u), v6_odd_of(hf, u)); }
V6_OUT_OF_LINE v6_pair V6(vcvt_hf_f8)(v6_b u)
{
    return v6_pair_of(v6_hf_from_f8(u), v6_hf_from_f8(v6_odd_ub(u)));
}
V6_OUT_OF_LINE v6_vector V6(vcvt_f8_hf)(v6_h u, v6_h v)
{
    return v6_join_b(v6_f8_from_hf(u), v6_f8_from_hf(v));
}

/* From integers. */
V6_VECTOR(vconv_sf_w)(v6_w u) { return v6_to_sf(v6_float(u)); }
V6_VECTOR(vconv_hf_h)(v6_h u) { return (v6_h)v6_convert(u, v6_hf); }
V6_VECTOR(vcvt_hf_h)(v6_h u) { return (v6_h)v6_convert(u, v6_hf); }
V6_VECTOR(vcvt_hf_uh)(v6_uh u) { return (v6_h)v6_convert(u, v6_hf); }

/* To integers, with saturation. The vconv forms truncate, and the vcvt forms round to even. */
V6_VECTOR(vconv_w_sf)(v6_w u)
{
    /* The largest word is not a float, so what lies above the last one that fits is set apart. */
    v6_sf x = v6_from_sf(u);
    return v6_integer(x, -0x1p31f, 0x1.FFFFFEp30f) | (~(x < 0x1p31f) & 0x7FFFFFFF);
}
V6_VECTOR(vconv_h_hf)(v6_h u)
{
    return v6_join_h(v6_integer(v6_even_of(hf, u), -32768, 32767),
                     v6_integer(v6_odd_of(hf, u), -32768, 32767));
}
V6_INLINE v6_h v6_round_hf(v6_h u, float lowest, float highest)
{
    return v6_join_h(v6_integer(v6_nearest(v6_even_of(hf, u)), lowest, highest),
                     v6_integer(v6_nearest(v6_odd_of(hf, u)), lowest, highest));
}
V6_VECTOR(vcvt_h_hf)(v6_h u) { return v6_round_hf(u, -32768, 32767); }
V6_VECTOR(vcvt_uh_hf)(v6_h u) { return v6_round_hf(u, 0, 65535); }

/* To and from bytes. The vcvt2 forms split a vector into its even and odd bytes, as other
 * instructions do. The vcvt forms split each word into its first two bytes and its last two. */
V6_INLINE v6_b v6_swap_middle_bytes(v6_uw u)
{
    return (u & 0xFF0000FF) | (u >> 8 & 0xFF00) | (u << 8 & 0xFF0000);
}

#define V6_BYTE_CONVERSIONS(lane, lowest, highest)                                            \
    V6_PAIR(vcvt2_hf_##lane)(v6_b u)                                                          \
    {                                                                                         \
        return v6_pair_of(V6(vcvt_hf_h)(v6_even_##lane(u)), V6(vcvt_hf_h)(v6_odd_##lane(u))); \
    }                                                                                         \
    V6_VECTOR(vcvt2_##lane##_hf)(v6_h u, v6_h v)                                              \
    {                                                                                         \
        return v6_join_b(v6_round_hf(u, lowest, highest), v6_round_hf(v, lowest, highest));   \
    }                                                                                         \
    V6_PAIR(vcvt_hf_##lane)(v6_b u) { return V6(vcvt2_hf_##lane)(v6_swap_middle_bytes(u)); }  \
    V6_VECTOR(vcvt_##lane##_hf)(v6_h u, v6_h v)                                               \
    {                                                                                         \
        return v6_swap_middle_bytes(V6(vcvt2_##lane##_hf)(u, v));                             \
    }

V6_BYTE_CONVERSIONS(b, -128, 127)
V6_BYTE_CONVERSIONS(ub, 0, 255)

/* These save and restore the extra bits of a v79 register. Here a qfloat needs none, so there is
 * nothing to save, and merging them with a vector's words gives those words. */
V6_VECTOR(get_qfext)(v6_vector u, int r) { return v6_repeat(0); }
V6_VECTOR(get_qfext_oracc)(v6_vector x, v6_vector u, int r) { return x; }
V6_VECTOR(set_qfext)(v6_vector u, int r) { return u; }
V6_VECTOR(vmerge_qf)(v6_vector extra_bits, v6_vector words) { return words; }
