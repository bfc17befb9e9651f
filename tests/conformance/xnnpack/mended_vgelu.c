/* XNNPACK's HVX GELU, under other names, with the one macro mended that makes it return zeros. */
#include "xnnpack/simd/f32-hvx.h"

#undef XNN_SIMD_CONST_F32
#define XNN_SIMD_CONST_F32(name, value) const HVX_Vector name = xnn_set1_f32(value);

#define xnn_f32_vgelu_ukernel__hvx_rational_12_10_div_u32 xnn_mended_vgelu_u32
#define xnn_f32_vgelu_ukernel__hvx_rational_12_10_div_u64 xnn_mended_vgelu_u64
#define xnn_f32_vgelu_ukernel__hvx_rational_12_10_div_u128 xnn_mended_vgelu_u128
#include "f32-vgelu/gen/f32-vgelu-hvx-rational-12-10-div.c"
