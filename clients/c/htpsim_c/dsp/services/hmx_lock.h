/* Whether the calling thread may give HMX work. */
#pragma once

#include <stdbool.h>

/* Returns whether this thread holds the lock of `HAP_compute_res_hmx_lock`. */
bool hmx_is_locked_by_this_thread(void);

/* Returns whether any client of `HAP_power_set` has a vote to power HMX up. */
bool hmx_is_powered(void);
