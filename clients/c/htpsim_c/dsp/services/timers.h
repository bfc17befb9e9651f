/* The host's clock, which all the DSP's timers follow. */
#pragma once

#include <stdint.h>

enum { CORE_CLOCK_MHZ = 1000 }; /* Assumed, so that a cycle is a nanosecond of the host's. */

/* Returns the nanoseconds since some fixed moment. */
uint64_t timers_now_ns(void);
