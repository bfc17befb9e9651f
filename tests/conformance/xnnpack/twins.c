/* Calls one HVX kernel of each of XNNPACK's families, or its scalar twin, on the same data. */
#include <math.h>
#include <stdlib.h>

#include "twins.h"
#include "xnnpack/gemm.h"
#include "xnnpack/igemm.h"
#include "xnnpack/raddstoreexpminusmax.h"
#include "xnnpack/reduce.h"
#include "xnnpack/spmm.h"
#include "xnnpack/vbinary.h"
#include "xnnpack/vcvt.h"
#include "xnnpack/vunary.h"

#define TWIN(hvx, scalar) (on_hvx ? xnn_##hvx : xnn_##scalar)

enum family { GEMM, IGEMM, QS8_VCVT, EXP, RSUM, SPMM, VBINARY, VGELU, VUNARY, QS8_VADD,
              UNMENDED_VGELU };
enum { ROWS = 4, DEPTH = 19 };

__typeof__(xnn_f32_vgelu_ukernel__hvx_rational_12_10_div_u64) xnn_mended_vgelu_u64;

/* The dense HVX kernels clamp as if floats were integers, so only these limits suit them. */
static const union xnn_f32_minmax_params unlimited = {.scalar = {-INFINITY, INFINITY}};

/* Packs a bias and DEPTH weights for each of `count` columns, in blocks of `width` columns. */
static float *packed(const float *columns, int count, int width)
{
    int padded = (count + width - 1) / width * width;
    float *blocks = aligned_alloc(128, (padded * (DEPTH + 1) * sizeof(float) + 127) & -128);
    for (int column = 0; column < padded; column++)
        for (int row = 0; row <= DEPTH; row++)
            blocks[(column / width * (DEPTH + 1) + row) * width + column % width] =
                column < count ? columns[column * (DEPTH + 1) + row] : 0;
    return blocks;
}

static void dense(bool is_indirect, bool on_hvx, int count, const float *a, const float *b,
                  float *c)
{
    int width = on_hvx ? 64 : 4, row_bytes = count * sizeof(float);
    int depth_bytes = DEPTH * sizeof(float), block_bytes = width * sizeof(float);
    const float *rows[ROWS] = {a + 3 * DEPTH, a, a + 2 * DEPTH, a + DEPTH};
    float *weights = packed(b, count, width);
    if (is_indirect)
        TWIN(f32_igemm_minmax_ukernel_4x64__hvx_broadcast, f32_igemm_minmax_ukernel_4x4__scalar)(
            ROWS, count, depth_bytes, sizeof rows, rows, weights, c, row_bytes, block_bytes, 0,
            NULL, &unlimited);
    else
        TWIN(f32_gemm_minmax_ukernel_4x64__hvx_broadcast, f32_gemm_minmax_ukernel_4x4__scalar)(
            ROWS, count, depth_bytes, a, depth_bytes, weights, c, row_bytes, block_bytes,
            &unlimited);
    free(weights);
}

/* The two rows of the output are made from rows 0 and 2 of the input, and from row 1. */
static void sparse(bool on_hvx, int count, const float *input, const float *weights, float *output)
{
    int row_bytes = count * sizeof(float);
    const int32_t steps[] = {2 * row_bytes, -row_bytes, -row_bytes};
    const uint32_t nonzero_counts[] = {2, 1};
    const union xnn_f32_minmax_params limits = {.scalar = {-2, 3}};
    TWIN(f32_spmm_minmax_ukernel_32x1__hvx, f32_spmm_minmax_ukernel_1x1__scalar)(
        row_bytes, 2, input, weights, steps, nonzero_counts, output, row_bytes, &limits);
}

int twins_run(int family, boolean on_hvx, int count, const float *a, int a_count, const float *b,
              int b_count, unsigned char *output, int output_bytes)
{
    const struct xnn_f32_qs8_cvt_params quantization = {
        .scalar = {.scale = 40, .output_zero_point = 3}};
    const struct xnn_f32_scale_params scale = {.scalar.scale = 0.5f};
    const struct xnn_qs8_add_minmax_params addition = {
        .scalar = {.bias = 1 << 19, .a_multiplier = 700001, .b_multiplier = -412345, .shift = 20,
                   .output_zero_point = -5, .output_min = -100, .output_max = 110}};
    const float largest = 10;
    float *floats = (float *)output;
    size_t size_bytes = count * sizeof(float);

    switch ((enum family)family) {
    case GEMM:
    case IGEMM:
        dense(family == IGEMM, on_hvx, count, a, b, floats);
        break;
    case SPMM:
        sparse(on_hvx, count, a, b, floats);
        break;
    case QS8_VCVT:
        TWIN(f32_qs8_vcvt_ukernel__hvx_u128, f32_qs8_vcvt_ukernel__scalar_lrintf_u1)(
            size_bytes, a, (int8_t *)output, &quantization);
        break;
    case EXP:
        TWIN(f32_raddstoreexpminusmax_ukernel__hvx_rr2_p5_u64_acc2,
             f32_raddstoreexpminusmax_ukernel__scalar_rr2_p5_u1)(
            size_bytes, a, &largest, floats + 1, floats, NULL);
        break;
    case RSUM:
        TWIN(f32_rsum_ukernel__hvx_u128_acc4, f32_rsum_ukernel__scalar_u1)(
            size_bytes, a, floats, &scale);
        break;
    case VBINARY:
        TWIN(f32_vsqrdiff_ukernel__hvx_u64, f32_vsqrdiff_ukernel__scalar_u1)(
            size_bytes, a, b, floats, NULL);
        break;
    case VGELU:
        TWIN(mended_vgelu_u64, f32_vgelu_ukernel__scalar_rational_12_10_div_u1)(
            size_bytes, a, floats, NULL);
        break;
    case UNMENDED_VGELU:
        xnn_f32_vgelu_ukernel__hvx_rational_12_10_div_u64(size_bytes, a, floats, NULL);
        break;
    case VUNARY:
        TWIN(f32_vabs_ukernel__hvx_u64, f32_vabs_ukernel__scalar_u1)(size_bytes, a, floats, NULL);
        break;
    case QS8_VADD:
        TWIN(qs8_vadd_minmax_ukernel__hvx_u64, qs8_vadd_minmax_ukernel__scalar_u1)(
            count, (const int8_t *)a, (const int8_t *)b, (int8_t *)output, &addition);
        break;
    }
    return 0;
}
