/* Timers. They follow the host's clock, so they say nothing of a real DSP's speed. */
#ifndef HTPSIM_HAP_PERF_H
#define HTPSIM_HAP_PERF_H

#include "AEEStdDef.h"

#ifdef __cplusplus
extern "C" {
#endif

uint64 HAP_perf_get_time_us(void);
uint64 HAP_perf_get_qtimer_count(void); /* At 19.2 MHz. */
uint64 HAP_perf_qtimer_count_to_us(uint64 count);
uint64 HAP_perf_get_pcycles(void);
int HAP_timer_sleep(unsigned long long duration_us);

#ifdef __cplusplus
}
#endif

#endif
