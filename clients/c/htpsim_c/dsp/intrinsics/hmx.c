/* HMX, the matrix unit, in half precision.
 *
 * Qualcomm does not document it. All of this is inferred from how llama.cpp uses it, so operands
 * that differ from those end the session, rather than get a meaning that we guessed.
 *
 * A tile is 32 by 32 halves. Its rows are interleaved in pairs, so that element (r, c) is at
 * r / 2 * 64 + c * 2 + r % 2. Loading weights multiplies the activations by them, and adds the
 * product to the accumulator. A store scales each column, adds its bias, and clears the sums.
 */
#include <immintrin.h>
#include <string.h>

#include "dsp/intrinsics/instructions.h"
#include "dsp/runtime/access.h"
#include "dsp/runtime/channel.h"
#include "dsp/services/hmx_lock.h"

enum {
    SIDE = 32,
    ROW_BYTES = SIDE * 2,
    ROW_PAIR_BYTES = 2 * ROW_BYTES,
    TILE_BYTES = SIDE * ROW_BYTES,
    BIAS_BYTES = 256,
    MOST_TILES = 32,
    LANES = 8, /* The floats in an AVX register. */
};

/* The fields of an activation's address and range. */
enum {
    ROW_BITS = 0x782,    /* The window's first row in the address; all ones in the range. */
    CHANNEL_BITS = 0x7C, /* The first channel in the address; the last in the range. */
};

typedef float matrix[SIDE][SIDE] __attribute__((aligned(32)));

/* The rows that the next weights multiply: a window of 32 in two tiles, or several whole tiles. */
struct activations {
    const uint8_t *tile, *next_tile;
    unsigned first_row, channel_count, tile_count;
    bool is_refused;
};

static _Thread_local struct {
    matrix sums;
    _Alignas(32) float scales[SIDE], biases[SIDE];
    bool has_scales;
    struct activations activations;
} unit;

static void require_unit(const void *site)
{
    if (!hmx_is_locked_by_this_thread())
        channel_crash(site, "it used HMX on a thread that does not hold HMX's lock. "
                            "Call HAP_compute_res_hmx_lock on this thread first");
    if (!hmx_is_powered())
        channel_crash(site, "it used HMX with no vote for its power, which has hung a real DSP. "
                            "Call HAP_power_set with HAP_power_set_HMX first");
}

static void require_alignment(const char *operand, uint32_t address, unsigned align_bytes,
                              const void *site)
{
    if (address % align_bytes)
        channel_crash(site, "HMX's %s must be aligned to %u bytes, but the address is %u past that",
                      operand, align_bytes, address % align_bytes);
}

static _Noreturn void refuse_form(const char *operand, uint32_t range, const char *modelled,
                                  const void *site)
{
    channel_crash(site, "htpsim does not model HMX's %s with the range 0x%x, but only %s", operand,
                  range, modelled);
}

/* Converts eight words, each of two halves, to eight floats from the first halves and eight from
 * the second. An infinity or a NaN is read as the largest finite value. That is assumed, because
 * working code multiplies tiles of junk by zero.
 */
static inline void read_words(const uint8_t *words, float *firsts, float *seconds)
{
    const __m256i sign = _mm256_set1_epi16(INT16_MIN), largest = _mm256_set1_epi16(0x7BFF);
    const __m256i by_half = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
    __m256i halves = _mm256_load_si256((const __m256i *)words);
    halves = (halves & sign) | _mm256_min_epi16(halves & ~sign, largest);
    halves = _mm256_shuffle_epi8(halves, by_half);
    halves = _mm256_permute4x64_epi64(halves, _MM_SHUFFLE(3, 1, 2, 0));
    _mm256_store_ps(firsts, _mm256_cvtph_ps(_mm256_castsi256_si128(halves)));
    _mm256_store_ps(seconds, _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1)));
}

static void read_row_pairs(const uint8_t *tile, unsigned pair_count, float (*rows)[SIDE])
{
    for (unsigned pair = 0; pair < pair_count; pair++, tile += ROW_PAIR_BYTES, rows += 2)
        for (unsigned column = 0; column < SIDE; column += LANES)
            read_words(tile + column * 4, &rows[0][column], &rows[1][column]);
}

/* Adds left times right to the sums. A 32-bit program has only eight vector registers, so it takes
 * two rows by sixteen columns at a time.
 */
static void multiply(float (*sums)[SIDE], const float (*left)[SIDE], const float (*right)[SIDE],
                     unsigned channel_count)
{
    for (unsigned row = 0; row < SIDE; row += 2) {
        for (unsigned column = 0; column < SIDE; column += 2 * LANES) {
            __m256 *upper = (__m256 *)&sums[row][column], *lower = (__m256 *)&sums[row + 1][column];
            __m256 block[2][2] = {{upper[0], upper[1]}, {lower[0], lower[1]}};
#pragma unroll 8
            for (unsigned channel = 0; channel < channel_count; channel++) {
                const __m256 *weights = (const __m256 *)&right[channel][column];
                for (unsigned r = 0; r < 2; r++) {
                    __m256 activation = _mm256_set1_ps(left[row + r][channel]);
                    block[r][0] = _mm256_fmadd_ps(activation, weights[0], block[r][0]);
                    block[r][1] = _mm256_fmadd_ps(activation, weights[1], block[r][1]);
                }
            }
            memcpy(upper, block[0], sizeof block[0]);
            memcpy(lower, block[1], sizeof block[1]);
        }
    }
}

void htpsim_mxclracc_hf(void)
{
    require_unit(CALLER);
    memset(unit.sums, 0, sizeof unit.sums);
}

/* Each column has a word, with its scale in the low half and its bias in the high one. */
void htpsim_mxmem2_bias(uint32_t address)
{
    static const uint8_t zeros[BIAS_BYTES / 2];
    const uint8_t *words = (const uint8_t *)address;
    require_unit(CALLER);
    require_alignment("scales and biases", address, BIAS_BYTES, CALLER);
    unit.has_scales = true;
    if (!access_check_vtcm(ACCESS_HMX_LOAD, words, BIAS_BYTES, CALLER))
        return;
    if (memcmp(words + sizeof zeros, zeros, sizeof zeros) != 0)
        channel_crash(CALLER, "htpsim does not model the last 128 of HMX's 256 bytes of scales and "
                              "biases, so they must be zero");
    for (unsigned column = 0; column < SIDE; column += LANES)
        read_words(words + column * 4, &unit.scales[column], &unit.biases[column]);
}

static void load_tiles(uint32_t address, unsigned tile_count, const void *site)
{
    const uint8_t *tiles = (const uint8_t *)address;
    require_unit(site);
    require_alignment("activations", address, TILE_BYTES, site);
    unit.activations = (struct activations){
        .tile = tiles,
        .channel_count = SIDE,
        .tile_count = tile_count,
        .is_refused = !access_check_vtcm(ACCESS_HMX_LOAD, tiles, tile_count * TILE_BYTES, site),
    };
}

void htpsim_mxmem_activation(uint32_t address, uint32_t range)
{
    if (range != TILE_BYTES - 1)
        refuse_form("activations", range, "with 0x7ff, for one whole tile", CALLER);
    load_tiles(address, 1, CALLER);
}

void htpsim_mxmem_activation_deep(uint32_t address, uint32_t range)
{
    if (range % TILE_BYTES != TILE_BYTES - 1 || range >= MOST_TILES * TILE_BYTES)
        refuse_form(":deep activations", range, "with 2048 n - 1, for 1 to 32 tiles", CALLER);
    load_tiles(address, range / TILE_BYTES + 1, CALLER);
}

/* The range's high bits are the distance to the tile in which the window of rows ends. */
void htpsim_mxmem_activation_single(uint32_t address, uint32_t range)
{
    unsigned channel_count = (range & CHANNEL_BITS) / 4 + 1;
    unsigned first_row = (address >> 6 & 30) | (address >> 1 & 1);
    require_unit(CALLER);
    require_alignment(":single activations", address & ~ROW_BITS, TILE_BYTES, CALLER);
    if ((range & ROW_BITS) != ROW_BITS || channel_count % 8)
        refuse_form(":single activations", range, "for 32 rows of 8, 16, 24 or 32 channels",
                    CALLER);

    const uint8_t *tile = (const uint8_t *)(address & -TILE_BYTES);
    const uint8_t *next_tile = tile + (range & -TILE_BYTES);
    unsigned skipped_bytes = first_row / 2 * ROW_PAIR_BYTES, own_bytes = TILE_BYTES - skipped_bytes;
    unsigned next_bytes = (first_row + 1) / 2 * ROW_PAIR_BYTES;
    bool is_allowed =
        access_check_vtcm(ACCESS_HMX_LOAD, tile + skipped_bytes, own_bytes, CALLER) &&
        (!next_bytes || access_check_vtcm(ACCESS_HMX_LOAD, next_tile, next_bytes, CALLER));
    unit.activations =
        (struct activations){tile, next_tile, first_row, channel_count, 1, !is_allowed};
}

void htpsim_mxmem_weight(uint32_t address, uint32_t range)
{
    struct activations from = unit.activations;
    const uint8_t *weights = (const uint8_t *)address;
    unsigned size_bytes = from.tile_count * from.channel_count * ROW_BYTES;
    require_unit(CALLER);
    require_alignment("weights", address, ROW_PAIR_BYTES, CALLER);
    if (!from.tile_count)
        channel_crash(CALLER, "it loaded HMX's weights with no activations before them");
    if ((range | (ROW_PAIR_BYTES - 1)) != size_bytes - 1) /* It may be any byte of the last pair. */
        channel_crash(CALLER, "HMX's activations have %u channels, so the range of their weights "
                              "must be 0x%x, but it is 0x%x",
                      from.tile_count * from.channel_count, size_bytes - 1, range);
    unit.activations.tile_count = 0;
    if (from.is_refused || !access_check_vtcm(ACCESS_HMX_LOAD, weights, size_bytes, CALLER))
        return;

    /* A window that starts at an odd row touches one more pair of rows. */
    _Alignas(32) float left[SIDE + 2][SIDE];
    matrix right;
    unsigned skipped_pairs = from.first_row / 2, own_pairs = SIDE / 2 - skipped_pairs;
    for (unsigned i = 0; i < from.tile_count; i++, from.tile += TILE_BYTES, weights += TILE_BYTES) {
        read_row_pairs(from.tile + skipped_pairs * ROW_PAIR_BYTES, own_pairs, left);
        read_row_pairs(from.next_tile, (from.first_row + 1) / 2, left + 2 * own_pairs);
        read_row_pairs(weights, from.channel_count / 2, right);
        multiply(unit.sums, left + from.first_row % 2, right, from.channel_count);
    }
}

static __m128i scaled_halves(unsigned row, unsigned column, bool is_positive)
{
    __m256 values = _mm256_fmadd_ps(_mm256_load_ps(&unit.sums[row][column]),
                                    _mm256_load_ps(&unit.scales[column]),
                                    _mm256_load_ps(&unit.biases[column]));
    if (is_positive)
        values = _mm256_max_ps(values, _mm256_setzero_ps());
    return _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT);
}

static void store(uint32_t address, uint32_t range, bool is_positive, const void *site)
{
    __m128i *to = (__m128i *)address;
    require_unit(site);
    require_alignment("output", address, TILE_BYTES, site);
    if (range)
        refuse_form("store", range, "with 0, for one whole tile", site);
    if (!unit.has_scales)
        channel_crash(site, "it stored HMX's accumulator before this thread had loaded any scales. "
                            "Load them with bias = mxmem2(...)");
    if (access_check_vtcm(ACCESS_HMX_STORE, to, TILE_BYTES, site)) {
        for (unsigned row = 0; row < SIDE; row += 2) {
            for (unsigned column = 0; column < SIDE; column += LANES) {
                __m128i upper = scaled_halves(row, column, is_positive);
                __m128i lower = scaled_halves(row + 1, column, is_positive);
                *to++ = _mm_unpacklo_epi16(upper, lower);
                *to++ = _mm_unpackhi_epi16(upper, lower);
            }
        }
    }
    memset(unit.sums, 0, sizeof unit.sums);
}

void htpsim_mxmem_after(uint32_t address, uint32_t range)
{
    store(address, range, false, CALLER);
}

void htpsim_mxmem_after_pos(uint32_t address, uint32_t range)
{
    store(address, range, true, CALLER);
}
