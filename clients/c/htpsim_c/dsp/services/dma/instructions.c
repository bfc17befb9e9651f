/* The instructions of user DMA.
 *
 * A copy lands as late as it can, so that code which uses its bytes too early is caught every time:
 * a poll, or a spin on a descriptor, lands only the oldest copy, and a wait lands all.
 */

#include "dsp/services/instructions.h"
#include "dsp/runtime/access.h"
#include "dsp/runtime/channel.h"
#include "dsp/services/dma/engines.h"
#include "dsp/services/ordering.h"

enum { STATUS_IDLE = 0, STATUS_RUNNING = 1 }; /* From TVM's hexagon_user_dma_registers.h. */

/* A thread that polls its idle engine so often in a row is waiting for another thread's copy. */
enum { MOST_IDLE_POLLS = 1000 };
static _Thread_local unsigned idle_polls;

/* This file is linked only into skels that use DMA, so no other pays for its checks. */
__attribute__((constructor)) static void prepare(void)
{
    copies_start_watching();
    ordering_on_pause(engine_land_one_if_awaited);
}

static void queue_chain(uint32_t first, const void *site)
{
    idle_polls = 0;
    /* Brent's way to find a loop: the mark moves on after 1, 2, 4 and so on descriptors. */
    struct descriptor *mark = NULL, *descriptor = (struct descriptor *)first;
    for (unsigned count = 1; descriptor; descriptor = descriptor->next, count++) {
        if (descriptor == mark)
            channel_crash(site, "its chain of DMA descriptors loops, which htpsim does not model");
        if ((count & (count - 1)) == 0)
            mark = descriptor;
        engine_queue(descriptor, site);
    }
}

void htpsim_dmstart(uint32_t descriptor)
{
    queue_chain(descriptor, CALLER);
}

void htpsim_dmlink(uint32_t tail, uint32_t descriptor)
{
    struct descriptor **link = &((struct descriptor *)tail)->next;
    queue_chain(descriptor, CALLER);
    if (tail && tail != descriptor && access_check(ACCESS_STORE, link, sizeof *link, CALLER))
        *link = (struct descriptor *)descriptor;
}

uint32_t htpsim_dmpoll(void)
{
    if (engine_land_one())
        return engine_is_busy() ? STATUS_RUNNING : STATUS_IDLE;
    if (++idle_polls == MOST_IDLE_POLLS) {
        idle_polls = 0;
        engine_land_one_of_each();
    }
    htpsim_pause();
    return STATUS_IDLE;
}

uint32_t htpsim_dmwait(void)
{
    while (engine_land_one())
        continue;
    return STATUS_IDLE;
}

uint32_t htpsim_dmpause(void)
{
    if (engine_is_busy())
        channel_crash(CALLER, "it pauses DMA with a copy in flight, which htpsim does not model");
    return STATUS_IDLE;
}

void htpsim_dmresume(uint32_t state)
{
    if (state != STATUS_IDLE)
        channel_crash(CALLER, "it resumes DMA from a state that `dmpause` did not return");
}
