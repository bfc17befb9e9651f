/* The instructions that order memory accesses, prefetch, or let other threads run. */

#include "dsp/services/ordering.h"

#include <sched.h>
#include <stdatomic.h>

#include "dsp/runtime/access.h"
#include "dsp/services/instructions.h"

enum { ROUNDS_BEFORE_PAUSE = 512, MOST_POLLS_IN_A_ROUND = 8 };

/* The loop that this thread may be spinning in. */
static _Thread_local struct spin {
    const void *site;
    unsigned rounds, polls_since_site;
    const void *addresses[MOST_POLLS_IN_A_ROUND]; /* What each poll of a round has loaded. */
} spin;

static void (*pause_hook)(const void *address);

void ordering_on_pause(void (*hook)(const void *address))
{
    pause_hook = hook;
}

/* DSP code spins on more threads than the host may have cores, so a pause gives its core away. */
void htpsim_pause(void)
{
    for (int poll = 0; pause_hook && poll < MOST_POLLS_IN_A_ROUND; poll++)
        if (spin.addresses[poll])
            pause_hook(spin.addresses[poll]);
    spin = (struct spin){0};
    sched_yield();
}

/* `htpsim cc` calls this before each access that a spin may be made of.
 *
 * Only a thread that keeps coming back to one site, with no pause of its own, is made to pause.
 * Threads on a device each have a core, so DSP code may rely on not being stopped anywhere else:
 * llama.cpp's work queue hangs if a worker stops between two of its loads.
 */
void htpsim_poll(const void *address)
{
    if (spin.site == CALLER) {
        spin.polls_since_site = 0;
        if (++spin.rounds == ROUNDS_BEFORE_PAUSE)
            htpsim_pause();
    } else if (!spin.site || ++spin.polls_since_site == MOST_POLLS_IN_A_ROUND) {
        spin = (struct spin){.site = CALLER};
    }
    spin.addresses[spin.polls_since_site] = address;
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
