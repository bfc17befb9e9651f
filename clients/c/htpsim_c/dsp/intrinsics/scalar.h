/* The scalar intrinsics that DSP code commonly uses.
 *
 * Each is named for its instruction, as in clang's builtins. The operands s and t are registers or
 * pairs of them, and n is a count. Users' code includes this file, so its own names begin with q6_
 * or Q6S_.
 */
#pragma once

#include "../services/instructions.h"

typedef long long q6_d;
typedef unsigned long long q6_ud;

#define Q6S_INLINE static inline __attribute__((always_inline, nodebug))
#define Q6S_WORD(name) Q6S_INLINE int __builtin_HEXAGON_##name
#define Q6S_PAIR(name) Q6S_INLINE q6_d __builtin_HEXAGON_##name
#define Q6S_FLOAT(name) Q6S_INLINE float __builtin_HEXAGON_##name
#define Q6S_VOID(name) Q6S_INLINE void __builtin_HEXAGON_##name

Q6S_INLINE int q6_clamp(q6_d s, int low, int high)
{
    return s < low ? low : s > high ? high : (int)s;
}
Q6S_INLINE int q6_sat(q6_d s) { return q6_clamp(s, INT32_MIN, INT32_MAX); }

/* Arithmetic. */
Q6S_WORD(A2_add)(unsigned s, unsigned t) { return s + t; }
Q6S_WORD(A2_sub)(unsigned s, unsigned t) { return s - t; }
Q6S_WORD(A2_neg)(unsigned s) { return -s; }
Q6S_WORD(A2_abs)(int s) { return s < 0 ? -(unsigned)s : s; }
Q6S_PAIR(A2_addp)(q6_ud s, q6_ud t) { return s + t; }
Q6S_PAIR(A2_subp)(q6_ud s, q6_ud t) { return s - t; }
Q6S_PAIR(A2_absp)(q6_d s) { return s < 0 ? -(q6_ud)s : s; }
Q6S_WORD(A2_addsat)(int s, int t) { return q6_sat((q6_d)s + t); }
Q6S_WORD(A2_subsat)(int s, int t) { return q6_sat((q6_d)s - t); }
Q6S_WORD(A2_negsat)(int s) { return q6_sat(-(q6_d)s); }
Q6S_WORD(A2_abssat)(int s) { return q6_sat(s < 0 ? -(q6_d)s : s); }
Q6S_WORD(A2_max)(int s, int t) { return s > t ? s : t; }
Q6S_WORD(A2_min)(int s, int t) { return s < t ? s : t; }
Q6S_WORD(A2_maxu)(unsigned s, unsigned t) { return s > t ? s : t; }
Q6S_WORD(A2_minu)(unsigned s, unsigned t) { return s < t ? s : t; }
Q6S_PAIR(A2_maxp)(q6_d s, q6_d t) { return s > t ? s : t; }
Q6S_PAIR(A2_minp)(q6_d s, q6_d t) { return s < t ? s : t; }

/* Products. */
Q6S_WORD(M2_mpyi)(unsigned s, unsigned t) { return s * t; }
Q6S_PAIR(M2_dpmpyss_s0)(int s, int t) { return (q6_d)s * t; }
Q6S_PAIR(M2_dpmpyuu_s0)(unsigned s, unsigned t) { return (q6_ud)s * t; }
Q6S_WORD(M2_mpy_up)(int s, int t) { return (q6_d)s * t >> 32; }
Q6S_WORD(M2_mpyu_up)(unsigned s, unsigned t) { return (q6_ud)s * t >> 32; }
Q6S_WORD(M2_dpmpyss_rnd_s0)(int s, int t) { return ((q6_d)s * t + 0x80000000) >> 32; }
Q6S_WORD(M2_mpy_up_s1)(int s, int t) { return (q6_d)s * t >> 31; }
Q6S_WORD(M2_mpy_up_s1_sat)(int s, int t) { return q6_sat((q6_d)s * t >> 31); }

/* Saturation and extension. */
Q6S_WORD(A2_sat)(q6_d s) { return q6_sat(s); }
Q6S_WORD(A2_satb)(int s) { return q6_clamp(s, INT8_MIN, INT8_MAX); }
Q6S_WORD(A2_sath)(int s) { return q6_clamp(s, INT16_MIN, INT16_MAX); }
Q6S_WORD(A2_satub)(int s) { return q6_clamp(s, 0, UINT8_MAX); }
Q6S_WORD(A2_satuh)(int s) { return q6_clamp(s, 0, UINT16_MAX); }
Q6S_WORD(A2_sxtb)(int s) { return (int8_t)s; }
Q6S_WORD(A2_sxth)(int s) { return (int16_t)s; }
Q6S_PAIR(A2_sxtw)(int s) { return s; }
Q6S_WORD(A2_zxtb)(int s) { return (uint8_t)s; }
Q6S_WORD(A2_zxth)(int s) { return (uint16_t)s; }

/* Registers made of parts. */
Q6S_WORD(A2_combine_ll)(unsigned s, unsigned t) { return s << 16 | (t & 0xFFFF); }
Q6S_WORD(A2_combine_lh)(unsigned s, unsigned t) { return s << 16 | t >> 16; }
Q6S_WORD(A2_combine_hl)(unsigned s, unsigned t) { return (s & 0xFFFF0000) | (t & 0xFFFF); }
Q6S_WORD(A2_combine_hh)(unsigned s, unsigned t) { return (s & 0xFFFF0000) | t >> 16; }
Q6S_PAIR(A2_combinew)(unsigned s, unsigned t) { return (q6_ud)s << 32 | t; }
Q6S_WORD(S2_vsplatrb)(unsigned s) { return (s & 0xFF) * 0x01010101; }
Q6S_PAIR(S6_vsplatrbp)(unsigned s) { return (s & 0xFF) * 0x0101010101010101ULL; }
Q6S_PAIR(S2_vsplatrh)(unsigned s) { return (s & 0xFFFF) * 0x0001000100010001ULL; }
Q6S_WORD(A2_swiz)(unsigned s) { return __builtin_bswap32(s); }
Q6S_WORD(S2_brev)(unsigned s) { return __builtin_bitreverse32(s); }
Q6S_PAIR(S2_brevp)(q6_ud s) { return __builtin_bitreverse64(s); }

/* Counts of bits. */
Q6S_WORD(S2_cl0)(unsigned s) { return __builtin_clzg(s, 32); }
Q6S_WORD(S2_cl1)(unsigned s) { return __builtin_clzg(~s, 32); }
Q6S_WORD(S2_ct0)(unsigned s) { return __builtin_ctzg(s, 32); }
Q6S_WORD(S2_ct1)(unsigned s) { return __builtin_ctzg(~s, 32); }
Q6S_WORD(S2_cl0p)(q6_ud s) { return __builtin_clzg(s, 64); }
Q6S_WORD(S2_cl1p)(q6_ud s) { return __builtin_clzg(~s, 64); }
Q6S_WORD(S2_ct0p)(q6_ud s) { return __builtin_ctzg(s, 64); }
Q6S_WORD(S2_ct1p)(q6_ud s) { return __builtin_ctzg(~s, 64); }
Q6S_WORD(S2_clb)(int s) { return __builtin_clrsb(s) + 1; }
Q6S_WORD(S2_clbp)(q6_d s) { return __builtin_clrsbll(s) + 1; }
Q6S_WORD(S2_clbnorm)(int s) { return s ? __builtin_clrsb(s) : 0; }
Q6S_WORD(S4_clbpnorm)(q6_d s) { return s ? __builtin_clrsbll(s) : 0; }
Q6S_WORD(S5_popcountp)(q6_ud s) { return __builtin_popcountll(s); }

/* Shifts by a constant. */
Q6S_WORD(S2_asl_i_r)(unsigned s, int n) { return s << n; }
Q6S_WORD(S2_asl_i_r_sat)(int s, int n) { return q6_sat(s * (1LL << n)); }
Q6S_WORD(S2_asr_i_r)(int s, int n) { return s >> n; }
Q6S_WORD(S2_lsr_i_r)(unsigned s, int n) { return s >> n; }
Q6S_WORD(S6_rol_i_r)(unsigned s, int n) { return __builtin_rotateleft32(s, n); }
Q6S_PAIR(S2_asl_i_p)(q6_ud s, int n) { return s << n; }
Q6S_PAIR(S2_asr_i_p)(q6_d s, int n) { return s >> n; }
Q6S_PAIR(S2_lsr_i_p)(q6_ud s, int n) { return s >> n; }

/* Shifts by a register, whose low seven bits are signed. A negative count shifts the other way. */
#define Q6S_SHIFT(s, forwards, backwards) \
    (n & 64 ? s backwards(~n & 63) backwards 1 : s forwards(n & 63))
Q6S_WORD(S2_asl_r_r)(int s, int n) { return Q6S_SHIFT((q6_d)s, <<, >>); }
Q6S_WORD(S2_asr_r_r)(int s, int n) { return Q6S_SHIFT((q6_d)s, >>, <<); }
Q6S_WORD(S2_lsr_r_r)(unsigned s, int n) { return Q6S_SHIFT((q6_ud)s, >>, <<); }
Q6S_PAIR(S2_asl_r_p)(q6_d s, int n) { return Q6S_SHIFT(s, <<, >>); }
Q6S_PAIR(S2_asr_r_p)(q6_d s, int n) { return Q6S_SHIFT(s, >>, <<); }
Q6S_PAIR(S2_lsr_r_p)(q6_ud s, int n) { return Q6S_SHIFT(s, >>, <<); }

/* Fields of bits. */
Q6S_WORD(S2_setbit_i)(unsigned s, int n) { return s | 1u << n; }
Q6S_WORD(S2_clrbit_i)(unsigned s, int n) { return s & ~(1u << n); }
Q6S_WORD(S2_extractu)(unsigned s, int width, int offset)
{
    return s >> offset & ((1u << width) - 1);
}
Q6S_WORD(S2_insert)(unsigned x, unsigned s, int width, int offset)
{
    unsigned field = ((1u << width) - 1) << offset;
    return (x & ~field) | (s << offset & field);
}

/* Conversions. One to an integer saturates, and gives -1 for a NaN. */
Q6S_FLOAT(F2_conv_w2sf)(int s) { return s; }
Q6S_FLOAT(F2_conv_uw2sf)(unsigned s) { return s; }
Q6S_WORD(F2_conv_sf2w_chop)(float s)
{
    return s != s ? -1 : s >= 0x1p31f ? INT32_MAX : s <= -0x1p31f ? INT32_MIN : (int)s;
}
Q6S_WORD(F2_conv_sf2w)(float s)
{
    return __builtin_HEXAGON_F2_conv_sf2w_chop(__builtin_elementwise_roundeven(s));
}

/* Caches and DMA. */
typedef const volatile void *q6_address;

Q6S_VOID(Y2_dccleana)(q6_address s) { htpsim_dccleana((uintptr_t)s); }
Q6S_VOID(Y2_dccleaninva)(q6_address s) { htpsim_dccleaninva((uintptr_t)s); }
Q6S_VOID(Y2_dcinva)(q6_address s) { htpsim_dcinva((uintptr_t)s); }
Q6S_VOID(Y2_dczeroa)(q6_address s) { htpsim_dczeroa((uintptr_t)s); }
Q6S_VOID(Y2_dcfetch)(q6_address s) { htpsim_dcfetch((uintptr_t)s); }
Q6S_VOID(Y4_l2fetch)(q6_address s, unsigned t) { htpsim_l2fetch((uintptr_t)s, t); }
Q6S_VOID(Y5_l2fetch)(q6_address s, q6_ud t) { htpsim_l2fetch((uintptr_t)s, t); }
Q6S_VOID(Y6_dmstart)(q6_address s) { htpsim_dmstart((uintptr_t)s); }
Q6S_VOID(Y6_dmlink)(q6_address s, q6_address t) { htpsim_dmlink((uintptr_t)s, (uintptr_t)t); }
Q6S_VOID(Y6_dmresume)(q6_address s) { htpsim_dmresume((uintptr_t)s); }
Q6S_WORD(Y6_dmpoll)(void) { return htpsim_dmpoll(); }
Q6S_WORD(Y6_dmwait)(void) { return htpsim_dmwait(); }
Q6S_WORD(Y6_dmpause)(void) { return htpsim_dmpause(); }
