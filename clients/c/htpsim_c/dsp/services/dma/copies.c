#include "dsp/services/dma/copies.h"

#include <pthread.h>
#include <string.h>

#include "dsp/runtime/access.h"
#include "dsp/runtime/channel.h"
#include "dsp/runtime/regions.h"
#include "dsp/services/cache.h"
#include "dsp/services/dma/same_bytes.h"
#include "dsp/services/dma/vector_loads.h"
#include "dsp/services/vtcm/junk.h"

enum {
    SOURCE_WATCHES = WATCH_DMA_STORES, /* Reading a copy's source does no harm. */
    TARGET_WATCHES = WATCH_DMA_LOADS | WATCH_DMA_STORES,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Of the list, and of DMA's watches. */
static struct copy *newest;

/* A race with a copy, which may land while the race is being reported. */
struct race {
    struct copy copy;
    struct range bytes; /* Empty if there is no race. */
};

static bool is_empty(struct range range)
{
    return range.start == range.end;
}

bool copy_report(const struct copy *copy, const char *action, struct range touched,
                 const void *site)
{
    struct place place = regions_locate(touched.start);
    struct place source = regions_locate(copy->transfer.source.start);
    struct place target = regions_locate(copy->transfer.target.start);
    return channel_report(site, "dsp_dma_in_flight",
                          "\"action\":\"%s\"," PLACE("place") ",\"size\":%u," PLACE("source") //
                          "," PLACE("target") ","
                                              "\"started_site\":%u",
                          action, AS_PLACE(place), (unsigned)(touched.end - touched.start),
                          AS_PLACE(source), AS_PLACE(target), (unsigned)copy->site);
}

/* Returns every watch that is set on some row. */
static unsigned watches_on(const struct rows *rows)
{
    struct rows joined = rows_joined(rows);
    unsigned watches = 0;
    for (uint32_t index = 0; index < joined.count; index++)
        watches |= shadow_watches(rows_at(&joined, index).start, joined.row_bytes);
    return watches;
}

static void change_watches(const struct copy *copy, void (*change)(uintptr_t, size_t, unsigned))
{
    struct rows source = rows_joined(&copy->transfer.source), target = copy->watched_target;
    for (uint32_t index = 0; index < source.count; index++)
        change(rows_at(&source, index).start, source.row_bytes, SOURCE_WATCHES);
    for (uint32_t index = 0; index < target.count; index++)
        change(rows_at(&target, index).start, target.row_bytes, TARGET_WATCHES);
}

static bool share_a_vector(const struct rows *rows, const struct rows *others)
{
    struct range one = rows_extent(rows), other = rows_extent(others);
    return one.start / HTPSIM_VECTOR_BYTES <= (other.end - 1) / HTPSIM_VECTOR_BYTES &&
           other.start / HTPSIM_VECTOR_BYTES <= (one.end - 1) / HTPSIM_VECTOR_BYTES;
}

static bool are_neighbours(const struct copy *one, const struct copy *other)
{
    return share_a_vector(&one->transfer.source, &other->transfer.source) ||
           share_a_vector(&one->transfer.source, &other->watched_target) ||
           share_a_vector(&one->watched_target, &other->transfer.source) ||
           share_a_vector(&one->watched_target, &other->watched_target);
}

static struct range overlap_of_access(const struct transfer *transfer, const struct access *access)
{
    struct range range = {access->address, (uint64_t)access->address + access->size_bytes};
    if (access->kind == ACCESS_VECTOR_LOAD)
        return vector_load_overlap(&transfer->target, range);
    struct range part = rows_overlap(&transfer->target, range);
    bool source_matters = is_empty(part) && access_writes(access->kind);
    return source_matters ? rows_overlap(&transfer->source, range) : part;
}

/* A thread's own copy always counts, because equal bytes may just be left from an earlier call. */
static bool reads_what_stays(const struct copy *copy, const struct access *access)
{
    struct range range = {access->address, (uint64_t)access->address + access->size_bytes};
    return !access_writes(access->kind) && !pthread_equal(copy->thread, pthread_self()) &&
           same_bytes_are_in_place(&copy->transfer, range);
}

static bool watch_access(const struct access *access)
{
    /* `copy_begin` looks for these itself. */
    if (access->kind == ACCESS_DMA_READ || access->kind == ACCESS_DMA_WRITE)
        return true;
    struct race race = {0};
    pthread_mutex_lock(&lock);
    for (struct copy *copy = newest; copy && is_empty(race.bytes); copy = copy->older) {
        struct range bytes = overlap_of_access(&copy->transfer, access);
        if (!is_empty(bytes) && !reads_what_stays(copy, access))
            race = (struct race){*copy, bytes};
    }
    pthread_mutex_unlock(&lock);
    if (access->kind == ACCESS_VECTOR_LOAD)
        vector_load_remember(access->address + access->size_bytes);
    const char *action = access_writes(access->kind) ? "write" : "read";
    return is_empty(race.bytes) || copy_report(&race.copy, action, race.bytes, access->site);
}

/* Marks the copies that share vectors with a new one, and finds one that it races with. */
static struct race meet_neighbours(struct copy *copy, const char **action)
{
    struct race race = {0};
    const struct transfer *own = &copy->transfer;
    for (struct copy *other = newest; other; other = other->older) {
        if (!are_neighbours(copy, other))
            continue;
        copy->shares_vectors = other->shares_vectors = true;
        if (other->engine == copy->engine || !is_empty(race.bytes))
            continue;
        race = (struct race){*other, rows_overlap_rows(&other->transfer.target, &own->source)};
        *action = is_empty(race.bytes) ? "write" : "read";
        if (is_empty(race.bytes) && !same_bytes_are_written(own, &other->transfer))
            race.bytes = rows_overlap_rows(&other->transfer.target, &own->target);
        if (is_empty(race.bytes))
            race.bytes = rows_overlap_rows(&other->transfer.source, &own->target);
    }
    return race;
}

static bool check_bounds(enum access_kind kind, const struct rows *rows, const void *site)
{
    for (uint32_t index = 0; index < rows->count; index++)
        if (!access_check(kind, (void *)(uintptr_t)rows_at(rows, index).start, rows->row_bytes,
                          site))
            return false;
    return true;
}

static bool check_cache(const struct rows *source, const void *site)
{
    for (uint32_t index = 0; index < source->count; index++)
        if (!cache_check_bypassing_read(rows_at(source, index).start, source->row_bytes, site))
            return false;
    return true;
}

static bool check_both_sides(const struct copy *copy)
{
    return check_bounds(ACCESS_DMA_READ, &copy->transfer.source, copy->site) &&
           check_bounds(ACCESS_DMA_WRITE, &copy->transfer.target, copy->site);
}

/* The target counts as written from now on, so that a read before the wait is only one finding. */
static void follow_junk(const struct transfer *transfer, const void *site)
{
    const struct rows *source = &transfer->source, *target = &transfer->target;
    for (uint32_t index = 0; index < source->count; index++) {
        junk_check_read(rows_at(source, index).start, source->row_bytes, site);
        junk_forget(rows_at(target, index).start, target->row_bytes);
    }
}

void copy_begin(struct copy *copy)
{
    const struct transfer *transfer = &copy->transfer;
    vector_load_forget();
    copy->watched_target = vector_load_rows_to_watch(&transfer->target);
    unsigned watches = watches_on(&transfer->source) | watches_on(&copy->watched_target);
    copy->refused =
        transfer->source.row_bytes == 0 || (watches & WATCH_BOUNDS && !check_both_sides(copy)) ||
        (transfer->source_bypasses_cache && !check_cache(&transfer->source, copy->site));
    if (copy->refused)
        return;
    if (watches & WATCH_UNWRITTEN_LOADS)
        follow_junk(transfer, copy->site);

    struct race race = {0};
    const char *action = NULL;
    pthread_mutex_lock(&lock);
    if (watches & TARGET_WATCHES)
        race = meet_neighbours(copy, &action);
    change_watches(copy, shadow_watch);
    copy->older = newest;
    if (newest)
        newest->newer = copy;
    newest = copy;
    pthread_mutex_unlock(&lock);
    if (!is_empty(race.bytes))
        copy_report(&race.copy, action, race.bytes, copy->site);
}

static void stop_watching(struct copy *copy)
{
    pthread_mutex_lock(&lock);
    *(copy->newer ? &copy->newer->older : &newest) = copy->older;
    if (copy->older)
        copy->older->newer = copy->newer;
    change_watches(copy, shadow_unwatch);
    if (copy->shares_vectors)
        for (struct copy *other = newest; other; other = other->older)
            if (other->shares_vectors && are_neighbours(copy, other))
                change_watches(other, shadow_watch);
    pthread_mutex_unlock(&lock);
}

/* musl copies four bytes at a time, which would make this most of a model's run time. */
static void copy_bytes(char *to, const char *from, size_t size_bytes)
{
    if (to < from + size_bytes && from < to + size_bytes) {
        memmove(to, from, size_bytes);
        return;
    }
    for (; size_bytes >= HTPSIM_VECTOR_BYTES; size_bytes -= HTPSIM_VECTOR_BYTES) {
        __builtin_memcpy_inline(to, from, HTPSIM_VECTOR_BYTES);
        to += HTPSIM_VECTOR_BYTES;
        from += HTPSIM_VECTOR_BYTES;
    }
    if (size_bytes > 0)
        memcpy(to, from, size_bytes);
}

static void move_bytes(const struct copy *copy)
{
    const struct rows *source = &copy->transfer.source, *target = &copy->transfer.target;
    /* The host may have taken either side away since the copy began. */
    unsigned watches = shadow_watches(source->start, 1) | shadow_watches(target->start, 1);
    if (watches & WATCH_BOUNDS && !check_both_sides(copy))
        return;
    for (uint32_t index = 0; index < source->count; index++) {
        uintptr_t from = rows_at(source, index).start, to = rows_at(target, index).start;
        copy_bytes((void *)to, (const void *)from, source->row_bytes);
        cache_note_dma_write(to, source->row_bytes, copy->transfer.target_bypasses_cache,
                             copy->site);
    }
}

/* Code that never waits for a copy may have put its descriptor's memory to another use. */
static void mark_done(const struct copy *copy)
{
    struct descriptor *descriptor = copy->descriptor;
    const struct descriptor *before = &copy->as_started;
    if (descriptor->control == before->control && descriptor->source == before->source &&
        descriptor->target == before->target)
        __atomic_store_n(&descriptor->control, before->control | 1u << DESCRIPTOR_DONE_BIT,
                         __ATOMIC_RELEASE);
}

void copy_land(struct copy *copy)
{
    vector_load_forget();
    if (!copy->refused) {
        move_bytes(copy);
        stop_watching(copy);
    }
    mark_done(copy);
}

void copies_start_watching(void)
{
    access_add_watcher(TARGET_WATCHES, watch_access);
    cache_start_tracking();
}
