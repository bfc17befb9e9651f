/* HVX look-ups in a table that a vector or a 64-bit scalar holds. */
#pragma once

#include "lanes.h"
#include "multiply.h"
#include "permute.h"

typedef V6_VECTOR_OF(unsigned char, 16) v6_16_bytes;

/* Each byte of the result is the table's entry for the low four bits of its index. */
V6_INLINE v6_ub v6_look_up(v6_16_bytes table, v6_ub indices)
{
    v6_ub tables = v6_shuffle(table, table, 128, V6_MODULO, 16);
    return v6_avx2(__builtin_ia32_pshufb256, tables, indices & 15);
}

/* A vector holds four tables. Bit 0 of r chooses its half, and bit 1 the even or the odd lanes. */
#define V6_EVERY_SECOND(k, first) (2 * k + first)
#define V6_EVERY_FOURTH(k, first) (4 * k + first)
V6_INLINE v6_vector v6_chosen_half(v6_vector v, int r) { return r & 1 ? v6_exchange(v, 64) : v; }

V6_VECTOR(vlutvvb_nm)(v6_ub u, v6_vector v, int r)
{
    v6_ub table = (v6_uh)v6_chosen_half(v, r) >> (r & 2 ? 8 : 0);
    v6_ub first = v6_look_up(v6_shuffle(table, table, 16, V6_EVERY_SECOND, 0), u);
    v6_ub second = v6_look_up(v6_shuffle(table, table, 16, V6_EVERY_SECOND, 32), u);
    return v6_select((u & 16) == 0, first, second);
}

V6_PAIR(vlutvwh_nm)(v6_ub u, v6_vector v, int r)
{
    v6_ub table = (v6_uw)v6_chosen_half(v, r) >> (r & 2 ? 16 : 0);
    v6_ub low_bytes = v6_look_up(v6_shuffle(table, table, 16, V6_EVERY_FOURTH, 0), u);
    v6_ub high_bytes = v6_look_up(v6_shuffle(table, table, 16, V6_EVERY_FOURTH, 1), u);
    return V6(vshufoeb)(high_bytes, low_bytes);
}

/* The other forms give zero unless the index's high bits match r. */
V6_VECTOR(vlutvvb)(v6_ub u, v6_vector v, int r)
{
    return V6(vlutvvb_nm)(u, v, r) & (v6_vector)((u & 0xE0) == (unsigned char)(r << 5));
}
V6_PAIR(vlutvwh)(v6_ub u, v6_vector v, int r)
{
    return V6(vlutvwh_nm)(u, v, r) & V6(vsb)((u & 0xF0) == (unsigned char)(r << 4));
}
V6_VECTOR(vlutvvb_oracc)(v6_vector x, v6_ub u, v6_w v, int r) { return x | V6(vlutvvb)(u, v, r); }
V6_PAIR(vlutvwh_oracc)(v6_pair xx, v6_ub u, v6_w v, int r) { return xx | V6(vlutvwh)(u, v, r); }
V6_VECTOR(vlutvvbi)(v6_ub u, v6_w v, int r) { return V6(vlutvvb)(u, v, r); }
V6_PAIR(vlutvwhi)(v6_ub u, v6_w v, int r) { return V6(vlutvwh)(u, v, r); }
V6_VECTOR(vlutvvb_oracci)(v6_vector x, v6_ub u, v6_w v, int r) { return x | V6(vlutvvb)(u, v, r); }
V6_PAIR(vlutvwh_oracci)(v6_pair xx, v6_ub u, v6_w v, int r) { return xx | V6(vlutvwh)(u, v, r); }

/* The top two bits of each halfword choose one of the scalar's four. */
V6_VECTOR(vlut4)(v6_uh u, long long table)
{
    v6_uh first_byte = u >> 14 << 1;
    return v6_avx2(__builtin_ia32_pshufb256, v6_splat(v6_d, table), first_byte * 0x101 + 0x100);
}

/* A step of a piecewise polynomial: x times u, and the entry that u chooses. The product is halved
 * or not doubled, so that the sum fits a word. */
V6_INLINE v6_h v6_polynomial_step(v6_pair_w product, v6_pair_w entry)
{
    v6_pair_w sum = (product + (entry << 14)) >> 15;
    return v6_join_h(v6_sat_h(v6_low(sum)), v6_sat_h(v6_high(sum)));
}
V6_VECTOR(vmpahhsat)(v6_h x, v6_h u, long long table)
{
    return v6_polynomial_step(V6(vmpyhv)(x, u), V6(vsh)(V6(vlut4)(u, table)));
}
V6_VECTOR(vmpauhuhsat)(v6_h x, v6_uh u, long long table)
{
    return v6_polynomial_step(V6(vmpyhus)(x, u) >> 1, V6(vzh)(V6(vlut4)(u, table)));
}
V6_VECTOR(vmpsuhuhsat)(v6_h x, v6_uh u, long long table)
{
    return v6_polynomial_step(V6(vmpyhus)(x, u) >> 1, -V6(vzh)(V6(vlut4)(u, table)));
}
