/* Sleeping, and QuRT's clocks. */
#ifndef HTPSIM_QURT_TIMER_H
#define HTPSIM_QURT_TIMER_H

#include "qurt_error.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef unsigned long long qurt_timer_duration_t; /* In microseconds. */

void qurt_sleep(unsigned long long duration_us);
int qurt_timer_sleep(qurt_timer_duration_t duration_us);

unsigned long long qurt_sysclock_get_hw_ticks(void); /* At 19.2 MHz. */
unsigned long long qurt_get_core_pcycles(void);

#ifdef __cplusplus
}
#endif

#endif
