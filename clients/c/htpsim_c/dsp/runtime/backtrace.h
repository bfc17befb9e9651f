/* Describes the calling thread's stack as fields of a JSON object, in which the device finds lines.
 *
 * Nothing here allocates or takes a lock, so a signal handler may use it.
 */
#pragma once

#include <ucontext.h>

struct backtrace {
    char json[1024];
};

/* Describes the frames from `site`, a return address, outwards. With NULL it describes them all. */
void backtrace_from(struct backtrace *trace, const void *site);

/* Describes the frames of the code that a signal has interrupted. */
void backtrace_interrupted(struct backtrace *trace, const ucontext_t *context);
