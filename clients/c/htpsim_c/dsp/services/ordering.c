/* The instructions that order memory accesses, prefetch, or let other threads run. */

#include <sched.h>
#include <stdatomic.h>

#include "dsp/services/instructions.h"

/* DSP code spins on more threads than the host may have cores, so a pause gives its core away. */
void htpsim_pause(void)
{
    sched_yield();
}

/* `htpsim cc` calls this before each access that a spin may be made of. */
void htpsim_poll(void)
{
    enum { POLLS_BETWEEN_PAUSES = 512 };
    static _Thread_local unsigned polls;
    if (++polls % POLLS_BETWEEN_PAUSES == 0)
        htpsim_pause();
}

void htpsim_syncht(void)
{
    atomic_thread_fence(memory_order_seq_cst);
}

void htpsim_barrier(void)
{
    atomic_thread_fence(memory_order_seq_cst);
}

void htpsim_isync(void)
{
    atomic_thread_fence(memory_order_seq_cst);
}

void htpsim_release(uint32_t address)
{
    (void)address;
    atomic_thread_fence(memory_order_release);
}

/* A prefetch is a hint, which may name any address. */

void htpsim_dcfetch(uint32_t address)
{
    __builtin_prefetch((const void *)address);
}

void htpsim_l2fetch(uint32_t address, uint64_t control)
{
    (void)control;
    __builtin_prefetch((const void *)address);
}
