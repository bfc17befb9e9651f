/* The HVX intrinsics. Clang's own header of this name turns each Q6_ name into a builtin of the
 * Hexagon back end. The files included here define those builtins for x86. */
#pragma once
#pragma clang system_header

#ifdef __HVX__
#include "../intrinsics/arithmetic.h"
#include "../intrinsics/dot_product.h"
#include "../intrinsics/float_arithmetic.h"
#include "../intrinsics/float_conversion.h"
#include "../intrinsics/logic.h"
#include "../intrinsics/lookup.h"
#include "../intrinsics/multiply.h"
#include "../intrinsics/permute.h"
#include "../intrinsics/shift.h"
#include "../intrinsics/vector_memory.h"
#endif

#include_next <hvx_hexagon_protos.h>
