/* Each thread's DMA engine: its queue of copies, and the totals that the device is told. */

#include "dsp/services/dma.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "dsp/runtime/channel.h"
#include "dsp/runtime/regions.h"
#include "dsp/services/dma/engines.h"

enum {
    MOST_COPIES_IN_FLIGHT = 1 << 18,
    PAUSES_IN_A_SPIN = 2, /* A thread may pause once after a look at the descriptor's last use. */
};

struct engine {
    pthread_mutex_t lock; /* Other threads land its copies too, though rarely. */
    struct copy *oldest, *newest, *spare;
    unsigned in_flight;
    uint64_t unreported_copies, unreported_bytes;
    bool has_thread; /* When its thread ends, another thread may have it. */
    struct engine *next;
};

static pthread_mutex_t assigning = PTHREAD_MUTEX_INITIALIZER;
static struct engine *_Atomic engines; /* None is ever removed. */
static _Thread_local struct engine *own_engine;
static pthread_key_t thread_end;

/* Lands the oldest copy of an engine, which must be locked. */
static void land_oldest(struct engine *engine)
{
    struct copy *copy = engine->oldest;
    copy_land(copy);
    if (!copy->refused) {
        engine->unreported_copies++;
        engine->unreported_bytes += copy->transfer.source.row_bytes * copy->transfer.source.count;
    }
    engine->oldest = copy->next_on_engine;
    engine->in_flight--;
    copy->next_on_engine = engine->spare;
    engine->spare = copy;
}

/* Says whether one side of a copy is about to become unusable. */
typedef bool side_test(const struct rows *side, struct range range);

/* Reports each copy that has such a side, and lands it with all that are ahead of it. */
static void finish_copies(struct engine *engine, side_test *is_lost, struct range range,
                          const char *action, const void *site)
{
    pthread_mutex_lock(&engine->lock);
    unsigned ahead = 0;
    for (struct copy *copy = engine->oldest, *next; copy; copy = next) {
        const struct transfer *transfer = &copy->transfer;
        next = copy->next_on_engine;
        ahead++;
        if (copy->refused ||
            !(is_lost(&transfer->source, range) || is_lost(&transfer->target, range)))
            continue;
        copy_report(copy, action, range, site ? site : copy->site);
        for (; ahead > 0; ahead--)
            land_oldest(engine);
    }
    pthread_mutex_unlock(&engine->lock);
}

static bool is_in_range(const struct rows *side, struct range range)
{
    struct range part = rows_overlap(side, range);
    return part.start != part.end;
}

static bool is_in_argument(const struct rows *side, struct range unused)
{
    (void)unused;
    return regions_locate(side->start).is_argument;
}

/* A worker's copy can be blamed on the call that returns only if no other call is under way. */
static bool is_in_argument_of_only_call(const struct rows *side, struct range unused)
{
    return is_in_argument(side, unused) && channel_running_calls() == 1;
}

static bool is_anywhere(const struct rows *side, struct range unused)
{
    (void)side, (void)unused;
    return true;
}

void dma_finish_copies_in(const void *address, size_t size_bytes, const char *action,
                          const void *site)
{
    struct range range = {(uintptr_t)address, (uint64_t)(uintptr_t)address + size_bytes};
    for (struct engine *engine = engines; engine; engine = engine->next)
        finish_copies(engine, is_in_range, range, action, site);
}

void dma_report_totals(void)
{
    uint64_t copies = 0, size_bytes = 0;
    for (struct engine *engine = engines; engine; engine = engine->next) {
        pthread_mutex_lock(&engine->lock);
        copies += engine->unreported_copies;
        size_bytes += engine->unreported_bytes;
        engine->unreported_copies = engine->unreported_bytes = 0;
        pthread_mutex_unlock(&engine->lock);
    }
    if (copies > 0)
        channel_tell(NULL, "dsp_count_dma", "\"copies\":%llu,\"size\":%llu", copies, size_bytes);
}

/* A copy between VTCM and a mapping may outlast the call that started it. */
static void end_call(void)
{
    for (struct engine *engine = engines; engine; engine = engine->next) {
        side_test *is_lost = engine == own_engine ? is_in_argument : is_in_argument_of_only_call;
        finish_copies(engine, is_lost, (struct range){0}, "return", NULL);
    }
    dma_report_totals();
}

static void end_thread(void *its_engine)
{
    struct engine *engine = its_engine;
    finish_copies(engine, is_anywhere, (struct range){0}, "thread exit", NULL);
    while (engine_land_one())
        continue;
    own_engine = NULL;
    pthread_mutex_lock(&assigning);
    engine->has_thread = false;
    pthread_mutex_unlock(&assigning);
}

static struct engine *assign_engine(void)
{
    pthread_mutex_lock(&assigning);
    if (!engines) {
        pthread_key_create(&thread_end, end_thread);
        channel_before_return(end_call);
    }
    struct engine *engine = engines;
    while (engine && engine->has_thread)
        engine = engine->next;
    if (!engine) {
        engine = or_die(malloc(sizeof *engine));
        *engine = (struct engine){.lock = PTHREAD_MUTEX_INITIALIZER, .next = engines};
        engines = engine;
    }
    engine->has_thread = true;
    pthread_mutex_unlock(&assigning);
    pthread_setspecific(thread_end, engine);
    return engine;
}

void engine_queue(struct descriptor *descriptor, const void *site)
{
    struct engine *engine = own_engine = own_engine ? own_engine : assign_engine();
    struct transfer transfer = descriptor_read(descriptor, site);
    pthread_mutex_lock(&engine->lock);
    if (engine->in_flight++ == MOST_COPIES_IN_FLIGHT)
        channel_crash(site, "a thread has more than %d DMA copies in flight. Does its chain loop?",
                      MOST_COPIES_IN_FLIGHT);
    struct copy *copy = engine->spare;
    if (copy)
        engine->spare = copy->next_on_engine;
    else
        copy = or_die(malloc(sizeof *copy));
    *copy = (struct copy){transfer, descriptor, *descriptor, site, engine, pthread_self()};
    copy_begin(copy);
    *(engine->oldest ? &engine->newest->next_on_engine : &engine->oldest) = copy;
    engine->newest = copy;
    pthread_mutex_unlock(&engine->lock);
}

static bool land_one_of(struct engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    bool lands = engine->oldest;
    if (lands)
        land_oldest(engine);
    pthread_mutex_unlock(&engine->lock);
    return lands;
}

bool engine_land_one(void)
{
    return own_engine && land_one_of(own_engine);
}

void engine_land_one_if_awaited(const void *address)
{
    if (!engine_is_busy())
        return;
    pthread_mutex_lock(&own_engine->lock);
    struct copy *copy = own_engine->oldest;
    while (copy && (uintptr_t)address - (uintptr_t)copy->descriptor >= sizeof *copy->descriptor)
        copy = copy->next_on_engine;
    if (copy && ++copy->pauses >= PAUSES_IN_A_SPIN)
        land_oldest(own_engine);
    pthread_mutex_unlock(&own_engine->lock);
}

void engine_land_one_of_each(void)
{
    for (struct engine *engine = engines; engine; engine = engine->next)
        land_one_of(engine);
}

bool engine_is_busy(void)
{
    return own_engine && __atomic_load_n(&own_engine->in_flight, __ATOMIC_RELAXED) > 0;
}
