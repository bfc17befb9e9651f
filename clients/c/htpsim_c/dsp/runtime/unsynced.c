#include "dsp/runtime/unsynced.h"

#include <pthread.h>
#include <stdlib.h>

#include "dsp/runtime/channel.h"
#include "dsp/runtime/regions.h"

enum { WATCHES = WATCH_BOUNDS & HTPSIM_WATCH_LOADS };

/* The event's payload is an array of these. */
struct run {
    uint32_t region, offset, size_bytes;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct run *runs;
static _Atomic size_t run_count;

static bool meets_a_run(struct place place, size_t size_bytes)
{
    int64_t start = place.offset, end = start + size_bytes;
    bool meets = false;
    pthread_mutex_lock(&lock);
    for (const struct run *run = runs; run < runs + run_count && !meets; run++) {
        meets = run->region == place.region && run->offset < end &&
                start < (int64_t)run->offset + run->size_bytes;
    }
    pthread_mutex_unlock(&lock);
    return meets;
}

bool unsynced_check(const struct access *load)
{
    if (!run_count || !meets_a_run(regions_locate(load->address), load->size_bytes))
        return true;
    return access_report("dsp_unsynced_load", load);
}

/* The watches on the earlier runs stay. They cost those loads some time, and no more. */
static void replace_runs(struct frame *event)
{
    pthread_mutex_lock(&lock);
    free(runs);
    runs = event->payload;
    run_count = event->payload_bytes / sizeof *runs;
    event->payload = NULL;
    pthread_mutex_unlock(&lock);
    for (const struct run *run = runs; run < runs + run_count; run++) {
        char *start = regions_address(run->region);
        if (start)
            shadow_watch((uintptr_t)start + run->offset, run->size_bytes, WATCHES);
    }
}

void unsynced_listen(void)
{
    channel_on_event("unsynced_runs", replace_runs);
}
