/* What the runtime keeps for each thread that runs DSP code. */
#pragma once

#include <stdint.h>

struct stack_bounds {
    uintptr_t low, high;
};

/* The `seq` of the host's call that this thread is running, or 0. */
extern _Thread_local uint64_t thread_host_call;

/* Starts a thread of the runtime's own, which is never joined. */
void threads_start(void *(*run)(void *), void *argument);

struct stack_bounds threads_stack(void);
