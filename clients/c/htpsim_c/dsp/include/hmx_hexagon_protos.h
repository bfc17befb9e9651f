/* The HMX intrinsics for the instructions that htpsim models. Clang has none of its own, so their
 * names and types are the ones that open code calls them by.
 */
#pragma once
#pragma clang system_header

#ifdef __HMX__
#include "../intrinsics/instructions.h"

#define Q6_mxclracc_hf() htpsim_mxclracc_hf()
#define Q6_bias_mxmem2_A(Rs) htpsim_mxmem2_bias((uintptr_t)(Rs))
#define Q6_activation_hf_mxmem_RR(Rs, Rt) htpsim_mxmem_activation(Rs, Rt)
#define Q6_activation_hf_mxmem_RR_deep(Rs, Rt) htpsim_mxmem_activation_deep(Rs, Rt)
#define Q6_weight_hf_mxmem_RR(Rs, Rt) htpsim_mxmem_weight(Rs, Rt)
#define Q6_mxmem_AR_after_hf(Rs, Rt) htpsim_mxmem_after((uintptr_t)(Rs), Rt)
#endif
