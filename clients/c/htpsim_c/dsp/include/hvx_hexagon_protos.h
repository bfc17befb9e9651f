/* The HVX intrinsics. Clang's own header of this name turns each Q6_ name into a builtin of the
 * Hexagon back end. The files included here define those builtins for x86. */
#pragma once
#pragma clang system_header

#ifdef __HVX__
#include "../intrinsics/hvx/arithmetic.h"
#include "../intrinsics/hvx/dot_product.h"
#include "../intrinsics/hvx/float_arithmetic.h"
#include "../intrinsics/hvx/float_conversion.h"
#include "../intrinsics/hvx/logic.h"
#include "../intrinsics/hvx/lookup.h"
#include "../intrinsics/hvx/multiply.h"
#include "../intrinsics/hvx/permute.h"
#include "../intrinsics/hvx/shift.h"
#include "../intrinsics/hvx/vector_memory.h"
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
