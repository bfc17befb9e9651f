/* HVX shifts, and the instructions that shift, round and saturate lanes to half their width. */
#pragma once

#include "arithmetic.h"
#include "lanes.h"

V6_VECTOR(vlsrb)(v6_ub u, int r) { return u >> (r & 7); }
V6_VECTOR(vlsrh)(v6_uh u, int r) { return u >> (r & 15); }
V6_VECTOR(vlsrw)(v6_uw u, int r) { return u >> (r & 31); }
V6_VECTOR(vasrh)(v6_h u, int r) { return u >> (r & 15); }
V6_VECTOR(vasrw)(v6_w u, int r) { return u >> (r & 31); }
V6_VECTOR(vaslh)(v6_uh u, int r) { return u << (r & 15); }
V6_VECTOR(vaslw)(v6_uw u, int r) { return u << (r & 31); }

V6_ACCUMULATING(vasrh, v6_uh, v6_vector, int)
V6_ACCUMULATING(vasrw, v6_uw, v6_vector, int)
V6_ACCUMULATING(vaslh, v6_uh, v6_vector, int)
V6_ACCUMULATING(vaslw, v6_uw, v6_vector, int)

/* Each lane of v has a signed count in its low bits, and a negative count shifts the other way.
 * That may be by the lane's whole width, which C allows only in two steps. */
#define V6_SHIFT_BY_LANE(name, lane, bits, forwards, backwards)       \
    V6_VECTOR(name)(v6_##lane u, v6_##lane v)                         \
    {                                                                 \
        return v6_select((v & bits) == 0, u forwards(v & (bits - 1)), \
                         u backwards(~v & (bits - 1)) backwards 1);   \
    }

V6_SHIFT_BY_LANE(vaslhv, h, 16, <<, >>)
V6_SHIFT_BY_LANE(vaslwv, w, 32, <<, >>)
V6_SHIFT_BY_LANE(vasrhv, h, 16, >>, <<)
V6_SHIFT_BY_LANE(vasrwv, w, 32, >>, <<)
V6_SHIFT_BY_LANE(vlsrhv, uh, 16, >>, <<)
V6_SHIFT_BY_LANE(vlsrwv, uw, 32, >>, <<)

V6_VECTOR(vrotr)(v6_uw u, v6_uw v) { return u >> (v & 31) | u << (-v & 31); }

/* Shifts u, as the high word of 64 bits, and fills the bits below it from the low vector of xx. */
V6_PAIR(vasr_into)(v6_pair xx, v6_w u, v6_w v)
{
    v6_pair_d bits = v6_wide(u) << 32, below = v6_splat(v6_pair_d, 0xFFFFFFFF);
    v6_pair_d fill = v6_wide(v6_low(xx)) << 32 | v6_wide_unsigned(v6_low(xx));
    v6_pair_d right = v6_wide(v & 63), left = v6_wide(~v & 63), is_left = v6_wide((v & 64) != 0);
    v6_pair_d result = (is_left & ((bits << left << 1) | (fill & (below << left << 1)))) |
                       (~is_left & ((bits >> right) | (fill & (below >> right))));
    return v6_pair_of(v6_wrap_w(result), v6_wrap_w(result >> 32));
}

/* Rounding adds the last bit that was shifted out, so it cannot overflow. */
#define v6_truncate(u, count) ((u) >> (count))
#define v6_round(u, count) (((u) >> (count)) + ((u) << 1 >> (count) & 1))

/* Defines a narrowing shift. The even lanes of the result come from v, and the odd ones from u. */
#define V6_NARROWING(name, lane, narrow, mask, shift, saturate)                              \
    V6_VECTOR(name)(v6_##lane u, v6_##lane v, int r)                                         \
    {                                                                                        \
        return v6_join_##narrow(saturate(shift(v, r & mask)), saturate(shift(u, r & mask))); \
    }

V6_NARROWING(vasrhbsat, h, b, 7, v6_truncate, v6_sat_b)
V6_NARROWING(vasrhbrndsat, h, b, 7, v6_round, v6_sat_b)
V6_NARROWING(vasrhubsat, h, b, 7, v6_truncate, v6_sat_ub)
V6_NARROWING(vasrhubrndsat, h, b, 7, v6_round, v6_sat_ub)
V6_NARROWING(vasruhubsat, uh, b, 7, v6_truncate, v6_unsigned_sat_ub)
V6_NARROWING(vasruhubrndsat, uh, b, 7, v6_round, v6_unsigned_sat_ub)
V6_NARROWING(vasrwh, w, h, 15, v6_truncate, (v6_w))
V6_NARROWING(vasrwhsat, w, h, 15, v6_truncate, v6_sat_h)
V6_NARROWING(vasrwhrndsat, w, h, 15, v6_round, v6_sat_h)
V6_NARROWING(vasrwuhsat, w, h, 15, v6_truncate, v6_sat_uh)
V6_NARROWING(vasrwuhrndsat, w, h, 15, v6_round, v6_sat_uh)
V6_NARROWING(vasruwuhsat, uw, h, 15, v6_truncate, v6_unsigned_sat_uh)
V6_NARROWING(vasruwuhrndsat, uw, h, 15, v6_round, v6_unsigned_sat_uh)

/* The same for a pair, with a count for each lane of the result in v. */
#define V6_NARROWING_BY_LANE(name, lane, narrow, mask, shift, saturate)        \
    V6_VECTOR(name)(v6_pair uu, v6_vector v)                                   \
    {                                                                          \
        v6_##lane even = v6_low(uu), even_count = v6_even_u##narrow(v) & mask; \
        v6_##lane odd = v6_high(uu), odd_count = v6_odd_u##narrow(v) & mask;   \
        return v6_join_##narrow(saturate(shift(even, even_count)),             \
                                saturate(shift(odd, odd_count)));              \
    }

V6_NARROWING_BY_LANE(vasrvuhubsat, uh, b, 7, v6_truncate, v6_unsigned_sat_ub)
V6_NARROWING_BY_LANE(vasrvuhubrndsat, uh, b, 7, v6_round, v6_unsigned_sat_ub)
V6_NARROWING_BY_LANE(vasrvwuhsat, w, h, 15, v6_truncate, v6_sat_uh)
V6_NARROWING_BY_LANE(vasrvwuhrndsat, w, h, 15, v6_round, v6_sat_uh)

/* The same with a fixed count: half the lane's width to round, or none to saturate. */
#define V6_NARROWING_BY(name, lane, narrow, count, saturate)                                 \
    V6_VECTOR(name)(v6_##lane u, v6_##lane v)                                                \
    {                                                                                        \
        return v6_join_##narrow(saturate(v6_round(v, count)), saturate(v6_round(u, count))); \
    }

V6_NARROWING_BY(vroundhb, h, b, 8, v6_sat_b)
V6_NARROWING_BY(vroundhub, h, b, 8, v6_sat_ub)
V6_NARROWING_BY(vrounduhub, uh, b, 8, v6_unsigned_sat_ub)
V6_NARROWING_BY(vroundwh, w, h, 16, v6_sat_h)
V6_NARROWING_BY(vroundwuh, w, h, 16, v6_sat_uh)
V6_NARROWING_BY(vrounduwuh, uw, h, 16, v6_unsigned_sat_uh)
V6_NARROWING_BY(vsathub, h, b, 0, v6_sat_ub)
V6_NARROWING_BY(vsatwh, w, h, 0, v6_sat_h)
V6_NARROWING_BY(vsatuwuh, uw, h, 0, v6_unsigned_sat_uh)

V6_VECTOR(vsatdw)(v6_w u, v6_uw v) { return v6_sat_w(v6_wide(u) << 32 | v6_wide_unsigned(v)); }
