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

/* Clang offers the IEEE intrinsics only with -mhvx-ieee-fp. Qualcomm's compiler must offer them on
 * v79 without it, since llama.cpp is built that way. */
#if __HVX_ARCH__ >= 79 && !defined(__HVX_IEEE_FP__)
#define __HVX_IEEE_FP__ 1
#include_next <hvx_hexagon_protos.h>
#undef __HVX_IEEE_FP__
#else
#include_next <hvx_hexagon_protos.h>
#endif
