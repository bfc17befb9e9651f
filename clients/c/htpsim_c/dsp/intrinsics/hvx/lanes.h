/* The types and helpers with which each family of HVX intrinsics is written.
 *
 * An intrinsic is named for its instruction, as in clang's builtins, and its operands as in the HVX
 * manual: u and v are vectors, uu is a pair, x is an accumulator, q a predicate and r a scalar.
 * Clang converts between integer vectors of one size without changing a bit, so a parameter's type
 * says how the instruction reads its lanes. A predicate is a vector whose bytes are 0xFF or 0.
 *
 * Users' code includes these files, so every name in them begins with v6_ or V6_. */
#pragma once

#define V6_VECTOR_OF(type, bytes) type __attribute__((vector_size(bytes)))

typedef V6_VECTOR_OF(long, 128) v6_vector;
typedef V6_VECTOR_OF(signed char, 128) v6_b;
typedef V6_VECTOR_OF(unsigned char, 128) v6_ub;
typedef V6_VECTOR_OF(short, 128) v6_h;
typedef V6_VECTOR_OF(unsigned short, 128) v6_uh;
typedef V6_VECTOR_OF(int, 128) v6_w;
typedef V6_VECTOR_OF(unsigned, 128) v6_uw;
typedef V6_VECTOR_OF(long long, 128) v6_d;

typedef V6_VECTOR_OF(long, 256) v6_pair;
typedef V6_VECTOR_OF(signed char, 256) v6_pair_b;
typedef V6_VECTOR_OF(unsigned char, 256) v6_pair_ub;
typedef V6_VECTOR_OF(short, 256) v6_pair_h;
typedef V6_VECTOR_OF(unsigned short, 256) v6_pair_uh;
typedef V6_VECTOR_OF(int, 256) v6_pair_w;
typedef V6_VECTOR_OF(unsigned, 256) v6_pair_uw;
typedef V6_VECTOR_OF(long long, 256) v6_pair_d;

/* With no debug information of its own, an inlined intrinsic has the line of its caller. */
#define V6_INLINE static inline __attribute__((nodebug))
/* For a function that is large only until a constant operand has chosen one of its branches. */
#define V6_ALWAYS_INLINE static inline __attribute__((nodebug, always_inline))
/* For a function whose work dwarfs a call, and whose copies would slow the compiler down. */
#define V6_OUT_OF_LINE static __attribute__((nodebug, noinline, const, unused))

/* The function for an instruction, and the start of its definition by the type of its result. */
#define V6(name) __builtin_HEXAGON_V6_##name##_128B
#define V6_VECTOR(name) V6_INLINE v6_vector V6(name)
#define V6_PAIR(name) V6_INLINE v6_pair V6(name)

#define v6_min __builtin_elementwise_min
#define v6_max __builtin_elementwise_max
#define v6_add_sat __builtin_elementwise_add_sat
#define v6_sub_sat __builtin_elementwise_sub_sat
#define v6_convert __builtin_convertvector
#define v6_splat(type, value) ((type){0} + (value))
#define v6_clamp(type, x, low, high) v6_min(v6_max(x, v6_splat(type, low)), v6_splat(type, high))

/* V6_LIST_N(f, a, k) is f(k, a), f(k + 1, a) and so on, N times. */
#define V6_LIST_4(f, a, k) f((k), a), f((k + 1), a), f((k + 2), a), f((k + 3), a)
#define V6_LIST_8(f, a, k) V6_LIST_4(f, a, k), V6_LIST_4(f, a, k + 4)
#define V6_LIST_16(f, a, k) V6_LIST_8(f, a, k), V6_LIST_8(f, a, k + 8)
#define V6_LIST_32(f, a, k) V6_LIST_16(f, a, k), V6_LIST_16(f, a, k + 16)
#define V6_LIST_64(f, a, k) V6_LIST_32(f, a, k), V6_LIST_32(f, a, k + 32)
#define V6_LIST_128(f, a, k) V6_LIST_64(f, a, k), V6_LIST_64(f, a, k + 64)
#define V6_LIST_256(f, a, k) V6_LIST_128(f, a, k), V6_LIST_128(f, a, k + 128)
#define V6_FROM(k, first) (k + first)

/* Makes `count` lanes, of which lane k is lane index(k, a) of `low` followed by `high`. */
#define v6_shuffle(low, high, count, index, a) \
    __builtin_shufflevector(low, high, V6_LIST_##count(index, a, 0))

V6_INLINE v6_pair v6_pair_of(v6_w low, v6_w high) { return v6_shuffle(low, high, 64, V6_FROM, 0); }
V6_INLINE v6_w v6_low(v6_pair_w uu) { return v6_shuffle(uu, uu, 32, V6_FROM, 0); }
V6_INLINE v6_w v6_high(v6_pair_w uu) { return v6_shuffle(uu, uu, 32, V6_FROM, 32); }

/* Takes each bit from `yes` where `mask` has it set, and from `no` elsewhere. */
V6_INLINE v6_w v6_select(v6_w mask, v6_w yes, v6_w no) { return (yes & mask) | (no & ~mask); }

/* HVX widens lanes in place: the even ones make one vector, and the odd ones another. */
V6_INLINE v6_h v6_even_b(v6_h u) { return u << 8 >> 8; }
V6_INLINE v6_h v6_odd_b(v6_h u) { return u >> 8; }
V6_INLINE v6_h v6_even_ub(v6_h u) { return u & 0xFF; }
V6_INLINE v6_h v6_odd_ub(v6_uh u) { return u >> 8; }
V6_INLINE v6_w v6_even_h(v6_w u) { return u << 16 >> 16; }
V6_INLINE v6_w v6_odd_h(v6_w u) { return u >> 16; }
V6_INLINE v6_w v6_even_uh(v6_w u) { return u & 0xFFFF; }
V6_INLINE v6_w v6_odd_uh(v6_uw u) { return u >> 16; }

/* It narrows them in place too, keeping the low half of each. */
V6_INLINE v6_b v6_join_b(v6_uh even, v6_uh odd) { return (even & 0xFF) | odd << 8; }
V6_INLINE v6_h v6_join_h(v6_uw even, v6_uw odd) { return (even & 0xFFFF) | odd << 16; }

/* Saturation to a narrower type. The lanes keep their width. */
V6_INLINE v6_h v6_sat_b(v6_h u) { return v6_clamp(v6_h, u, -128, 127); }
V6_INLINE v6_h v6_sat_ub(v6_h u) { return v6_clamp(v6_h, u, 0, 255); }
V6_INLINE v6_w v6_sat_h(v6_w u) { return v6_clamp(v6_w, u, -32768, 32767); }
V6_INLINE v6_w v6_sat_uh(v6_w u) { return v6_clamp(v6_w, u, 0, 65535); }
V6_INLINE v6_h v6_unsigned_sat_ub(v6_uh u) { return v6_min(u, v6_splat(v6_uh, 255)); }
V6_INLINE v6_w v6_unsigned_sat_uh(v6_uw u) { return v6_min(u, v6_splat(v6_uw, 65535)); }

/* Words as 64-bit lanes and back, for results that need more than 32 bits on the way. */
V6_INLINE v6_pair_d v6_wide(v6_w u) { return v6_convert(u, v6_pair_d); }
V6_INLINE v6_pair_d v6_wide_unsigned(v6_uw u) { return v6_convert(u, v6_pair_d); }
V6_INLINE v6_w v6_wrap_w(v6_pair_d u) { return v6_convert(u, v6_w); }
V6_INLINE v6_w v6_sat_w(v6_pair_d u)
{
    return v6_wrap_w(v6_clamp(v6_pair_d, u, -0x80000000LL, 0x7FFFFFFF));
}

/* A scalar operand, repeated in every word. */
V6_INLINE v6_w v6_repeat(int r) { return v6_splat(v6_w, r); }

/* Applies an AVX2 instruction, which portable code cannot name, to each 32 bytes of u and v. */
#define V6_QUARTER(u, n) v6_shuffle((v6_d)(u), (v6_d)(u), 4, V6_FROM, 4 * n)
#define V6_ON_QUARTER(instruction, u, v, n) \
    (V6_VECTOR_OF(long long, 32)) instruction(V6_QUARTER(u, n), V6_QUARTER(v, n))
#define V6_ON_HALF(instruction, u, v, n)                  \
    v6_shuffle(V6_ON_QUARTER(instruction, u, v, (2 * n)), \
               V6_ON_QUARTER(instruction, u, v, (2 * n + 1)), 8, V6_FROM, 0)
#define v6_avx2(instruction, u, v) \
    v6_shuffle(V6_ON_HALF(instruction, u, v, 0), V6_ON_HALF(instruction, u, v, 1), 16, V6_FROM, 0)
