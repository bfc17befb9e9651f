/* The scalar intrinsics. Clang's own header of this name turns each Q6_ name into a builtin of the
 * Hexagon back end. The file included here defines the common ones for x86. */
#pragma once
#pragma clang system_header

#include "../intrinsics/scalar.h"
#include "hmx_hexagon_protos.h"

#include_next <hexagon_protos.h>
