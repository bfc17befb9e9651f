/* The HVX and HMX instructions that DSP code writes as inline assembly.
 *
 * `htpsim cc` turns each into a call to one of these, and the comment gives the instruction.
 * An address is a 32-bit number, as it is in a register.
 */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

void htpsim_scatter_release(uint32_t address); /* vmem(Rt+#0):scatter_release */
void htpsim_vmem_load(uint32_t address);       /* v0 = vmem(Rt+#0), which only waits */

void htpsim_mxclracc_hf(void);             /* mxclracc.hf */
void htpsim_mxmem2_bias(uint32_t address); /* bias = mxmem2(Rs) */

/* activation.hf = mxmem(Rs, Rt), and the same with :deep or :single */
void htpsim_mxmem_activation(uint32_t address, uint32_t range);
void htpsim_mxmem_activation_deep(uint32_t address, uint32_t range);
void htpsim_mxmem_activation_single(uint32_t address, uint32_t range);

/* weight.hf = mxmem(Rs, Rt) */
void htpsim_mxmem_weight(uint32_t address, uint32_t range);

/* mxmem(Rs, Rt):after.hf = acc, and mxmem(Rs, Rt):after:pos.hf = acc */
void htpsim_mxmem_after(uint32_t address, uint32_t range);
void htpsim_mxmem_after_pos(uint32_t address, uint32_t range);

#ifdef __cplusplus
}
#endif
