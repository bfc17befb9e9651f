/* HVX instructions that move lanes: alignment, packing, shuffles and the delta networks. */
#pragma once

#include "lanes.h"

/* Takes 128 bytes from `offset`, which is at most 128, in v followed by u. */
V6_ALWAYS_INLINE v6_vector v6_bytes_from(v6_vector u, v6_vector v, int offset)
{
    v6_vector both[2] = {v, u}, result;
    __builtin_memcpy(&result, (char *)both + offset, sizeof result);
    return result;
}
V6_VECTOR(valignb)(v6_vector u, v6_vector v, int r) { return v6_bytes_from(u, v, r & 127); }
V6_VECTOR(vlalignb)(v6_vector u, v6_vector v, int r)
{
    return v6_bytes_from(u, v, 128 - (r & 127));
}
V6_VECTOR(valignbi)(v6_vector u, v6_vector v, int r) { return V6(valignb)(u, v, r); }
V6_VECTOR(vlalignbi)(v6_vector u, v6_vector v, int r) { return V6(vlalignb)(u, v, r); }
V6_VECTOR(vror)(v6_vector u, int r) { return V6(valignb)(u, u, r); }

/* Widening and narrowing in place. */
V6_PAIR(vsb)(v6_b u) { return v6_pair_of(v6_even_b(u), v6_odd_b(u)); }
V6_PAIR(vsh)(v6_h u) { return v6_pair_of(v6_even_h(u), v6_odd_h(u)); }
V6_PAIR(vzb)(v6_ub u) { return v6_pair_of(v6_even_ub(u), v6_odd_ub(u)); }
V6_PAIR(vzh)(v6_uh u) { return v6_pair_of(v6_even_uh(u), v6_odd_uh(u)); }
V6_VECTOR(vshuffeb)(v6_b u, v6_b v) { return v6_join_b(v, u); }
V6_VECTOR(vshufeh)(v6_h u, v6_h v) { return v6_join_h(v, u); }
V6_VECTOR(vshuffob)(v6_b u, v6_b v) { return v6_join_b(v6_odd_ub(v), v6_odd_ub(u)); }
V6_VECTOR(vshufoh)(v6_h u, v6_h v) { return v6_join_h(v6_odd_uh(v), v6_odd_uh(u)); }
V6_PAIR(vshufoeb)(v6_b u, v6_b v) { return v6_pair_of(V6(vshuffeb)(u, v), V6(vshuffob)(u, v)); }
V6_PAIR(vshufoeh)(v6_h u, v6_h v) { return v6_pair_of(V6(vshufeh)(u, v), V6(vshufoh)(u, v)); }

/* Widening and narrowing in order. */
V6_PAIR(vunpackb)(v6_b u) { return v6_convert(u, v6_pair_h); }
V6_PAIR(vunpackh)(v6_h u) { return v6_convert(u, v6_pair_w); }
V6_PAIR(vunpackub)(v6_ub u) { return v6_convert(u, v6_pair_uh); }
V6_PAIR(vunpackuh)(v6_uh u) { return v6_convert(u, v6_pair_uw); }
V6_PAIR(vunpackob)(v6_pair_uh xx, v6_ub u) { return xx | v6_convert(u, v6_pair_uh) << 8; }
V6_PAIR(vunpackoh)(v6_pair_uw xx, v6_uh u) { return xx | v6_convert(u, v6_pair_uw) << 16; }

#define V6_PACK(name, lane, narrow, part)                                             \
    V6_VECTOR(name)(v6_##lane u, v6_##lane v)                                         \
    {                                                                                 \
        return v6_convert((v6_pair_##lane)v6_pair_of(part(v), part(u)), v6_##narrow); \
    }

V6_PACK(vpackeb, h, b, v6_even_ub)
V6_PACK(vpackob, h, b, v6_odd_ub)
V6_PACK(vpackhb_sat, h, b, v6_sat_b)
V6_PACK(vpackhub_sat, h, b, v6_sat_ub)
V6_PACK(vpackeh, w, h, v6_even_uh)
V6_PACK(vpackoh, w, h, v6_odd_uh)
V6_PACK(vpackwh_sat, w, h, v6_sat_h)
V6_PACK(vpackwuh_sat, w, h, v6_sat_uh)

/* Shuffling interleaves the two halves of its input, and dealing undoes that. Lane k of the result
 * comes from these lanes, when a half has `half` lanes that move in groups of `n`. */
#define V6_SHUFFLED(k, n, half) (k / (2 * n) * n + k % n + k / n % 2 * half)
#define V6_DEALT(k, n, half) (k % half / n * 2 * n + k % n + k / half * n)
#define V6_SHUFFLED_LANES(k, half) V6_SHUFFLED(k, 1, half)
#define V6_DEALT_LANES(k, half) V6_DEALT(k, 1, half)
#define V6_SHUFFLED_WORDS(k, n) V6_SHUFFLED(k, n, 32)
#define V6_DEALT_WORDS(k, n) V6_DEALT(k, n, 32)

V6_VECTOR(vshuffb)(v6_b u) { return v6_shuffle(u, u, 128, V6_SHUFFLED_LANES, 64); }
V6_VECTOR(vshuffh)(v6_h u) { return v6_shuffle(u, u, 64, V6_SHUFFLED_LANES, 32); }
V6_VECTOR(vdealb)(v6_b u) { return v6_shuffle(u, u, 128, V6_DEALT_LANES, 64); }
V6_VECTOR(vdealh)(v6_h u) { return v6_shuffle(u, u, 64, V6_DEALT_LANES, 32); }
V6_VECTOR(vdealb4w)(v6_b u, v6_b v) { return V6(vpackeb)(V6(vdealh)(u), V6(vdealh)(v)); }

/* Byte k of the result is byte k ^ distance, where the distance is a power of two. */
#define V6_XOR(k, distance) (k ^ distance)
V6_ALWAYS_INLINE v6_b v6_exchange(v6_w u, int distance)
{
    switch (distance) {
    case 1: return v6_shuffle((v6_b)u, (v6_b)u, 128, V6_XOR, 1);
    case 2: return v6_shuffle((v6_h)u, (v6_h)u, 64, V6_XOR, 1);
    case 4: return v6_shuffle(u, u, 32, V6_XOR, 1);
    case 8: return v6_shuffle(u, u, 32, V6_XOR, 2);
    case 16: return v6_shuffle(u, u, 32, V6_XOR, 4);
    case 32: return v6_shuffle(u, u, 32, V6_XOR, 8);
    default: return v6_shuffle(u, u, 32, V6_XOR, 16);
    }
}

/* A stage of a delta network. A byte comes from `distance` away if its control has that bit. */
V6_ALWAYS_INLINE v6_b v6_delta_stage(v6_b u, v6_b control, signed char distance)
{
    return v6_select((control & distance) == 0, u, v6_exchange(u, distance));
}

/* A stage that swaps the odd groups of `distance` bytes in the low vector with the even groups in
 * the high one. */
V6_ALWAYS_INLINE v6_pair v6_transpose_stage(v6_pair uu, signed char distance)
{
    v6_b is_even = ((v6_b){V6_LIST_128(V6_FROM, 0, 0)} & distance) == 0;
    return v6_pair_of(v6_select(is_even, v6_low(uu), v6_exchange(v6_high(uu), distance)),
                      v6_select(is_even, v6_exchange(v6_low(uu), distance), v6_high(uu)));
}

#define V6_NEAREST_FIRST _Pragma("unroll") for (int distance = 1; distance < 128; distance *= 2)
#define V6_FARTHEST_FIRST _Pragma("unroll") for (int distance = 64; distance > 0; distance /= 2)

#define V6_DELTA(name, each_distance)                           \
    V6_OUT_OF_LINE v6_vector V6(name)(v6_b u, v6_b control)     \
    {                                                           \
        each_distance u = v6_delta_stage(u, control, distance); \
        return u;                                               \
    }

V6_DELTA(vdelta, V6_FARTHEST_FIRST)
V6_DELTA(vrdelta, V6_NEAREST_FIRST)

/* Each bit of r turns on one stage. With r = -n, where n is a power of two, the stages together
 * shuffle or deal groups of n bytes. Nearly all code asks for that, and it takes one step. */
#define V6_TRANSPOSE(name, each_distance, lanes, words)                        \
    V6_OUT_OF_LINE v6_pair v6_stages_of_##name(v6_pair uu, int r)              \
    {                                                                          \
        each_distance if (r & distance) uu = v6_transpose_stage(uu, distance); \
        return uu;                                                             \
    }                                                                          \
    V6_ALWAYS_INLINE v6_pair V6(name)(v6_w u, v6_w v, int r)                   \
    {                                                                          \
        switch (128 - (r & 127)) {                                             \
        case 1: return v6_shuffle((v6_b)v, (v6_b)u, 256, lanes, 128);          \
        case 2: return v6_shuffle((v6_h)v, (v6_h)u, 128, lanes, 64);           \
        case 4: return v6_shuffle(v, u, 64, words, 1);                         \
        case 8: return v6_shuffle(v, u, 64, words, 2);                         \
        case 16: return v6_shuffle(v, u, 64, words, 4);                        \
        case 32: return v6_shuffle(v, u, 64, words, 8);                        \
        case 64: return v6_shuffle(v, u, 64, words, 16);                       \
        default: return v6_stages_of_##name(v6_pair_of(v, u), r);              \
        }                                                                      \
    }

V6_TRANSPOSE(vshuffvdd, V6_NEAREST_FIRST, V6_SHUFFLED_LANES, V6_SHUFFLED_WORDS)
V6_TRANSPOSE(vdealvdd, V6_FARTHEST_FIRST, V6_DEALT_LANES, V6_DEALT_WORDS)
