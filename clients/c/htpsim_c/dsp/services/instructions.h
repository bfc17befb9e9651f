/* The instructions that reach outside the registers: DMA, caches, ordering and counters.
 *
 * `htpsim cc` turns inline assembly into calls to these, and so do the Q6_ intrinsics. The comment
 * on each gives the instruction. An address is a 32-bit number, as it is in a register.
 */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

void htpsim_dmstart(uint32_t descriptor);               /* dmstart(Rs) */
void htpsim_dmlink(uint32_t tail, uint32_t descriptor); /* dmlink(Rs, Rt) */
uint32_t htpsim_dmpoll(void);                           /* Rd = dmpoll */
uint32_t htpsim_dmwait(void);                           /* Rd = dmwait */
uint32_t htpsim_dmpause(void);                          /* Rd = dmpause */
void htpsim_dmresume(uint32_t state);                   /* dmresume(Rs) */

void htpsim_dccleana(uint32_t address);                  /* dccleana(Rs) */
void htpsim_dcinva(uint32_t address);                    /* dcinva(Rs) */
void htpsim_dccleaninva(uint32_t address);               /* dccleaninva(Rs) */
void htpsim_dczeroa(uint32_t address);                   /* dczeroa(Rs) */
void htpsim_dcfetch(uint32_t address);                   /* dcfetch(Rs) */
void htpsim_l2fetch(uint32_t address, uint64_t control); /* l2fetch(Rs, Rt), l2fetch(Rs, Rtt) */

void htpsim_release(uint32_t address); /* release(Rs):at, release(Rs):st */
void htpsim_syncht(void);              /* syncht */
void htpsim_barrier(void);             /* barrier */
void htpsim_isync(void);               /* isync */
void htpsim_pause(void);               /* pause(#u8) */
void htpsim_poll(const void *address); /* No instruction: it pauses once in a while. */

uint64_t htpsim_upcycle(void);  /* Rdd = c15:14, Rdd = upcycle */
uint64_t htpsim_pktcount(void); /* Rdd = c19:18, Rdd = pktcount */
uint64_t htpsim_utimer(void);   /* Rdd = c31:30, Rdd = utimer */
uint32_t htpsim_upmucnt(void);  /* Rd = upmucnt0, and so on to upmucnt7 */

#ifdef __cplusplus
}
#endif
