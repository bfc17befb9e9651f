#include "dsp/services/cache.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "dsp/runtime/access.h"
#include "dsp/runtime/channel.h"
#include "dsp/runtime/regions.h"

enum {
    LINE_BYTES = HTPSIM_VECTOR_BYTES,
    BLOCK_LINES = 2048,
    BLOCK_BYTES = BLOCK_LINES * LINE_BYTES,
    BLOCK_COUNT = (1ull << 32) / BLOCK_BYTES,
    BOTH_WATCHES = WATCH_CACHE_LOADS | WATCH_CACHE_STORES,
};

enum state {
    ABSENT, /* Loads and stores are watched. */
    CLEAN,  /* Stores are watched. */
    DIRTY,  /* Nothing is watched, so only the bytes of the first store are known to be dirty. */
    STALE,  /* DMA has written behind it. Loads and stores are watched. */
};

/* It is read and written whole, so threads that share a line need no lock. */
struct line {
    const void *site; /* Of the write that made it dirty or stale. */
    uint8_t state;
    uint8_t start, end; /* The bytes of that write. */
} __attribute__((aligned(8)));

struct block {
    _Atomic struct line lines[BLOCK_LINES];
    atomic_bool in_use; /* If not, all its lines are absent. */
};

static struct block *_Atomic blocks[BLOCK_COUNT];

/* The part of a range that lies in one line. */
struct visit {
    uintptr_t line_address;
    uint8_t start, end;
    struct line line;
    const void *site;
};

/* Looks at a line, and may change it. Returns false if the device refuses the access. */
typedef bool visitor(struct visit *visit);

static struct block *block_of(uintptr_t address)
{
    struct block *_Atomic *slot = &blocks[address / BLOCK_BYTES];
    if (!*slot) {
        struct block *made = or_die(calloc(1, sizeof *made)), *none = NULL;
        if (!atomic_compare_exchange_strong(slot, &none, made))
            free(made);
    }
    return *slot;
}

static void set_line(const struct visit *visit, enum state state)
{
    static const uint8_t watches[] = {
        [ABSENT] = BOTH_WATCHES, [CLEAN] = WATCH_CACHE_STORES, [DIRTY] = 0, [STALE] = BOTH_WATCHES};
    uintptr_t address = visit->line_address;
    struct line line = {visit->site, state, visit->start, visit->end};
    struct block *block = block_of(address);
    atomic_store_explicit(&block->lines[address % BLOCK_BYTES / LINE_BYTES], line,
                          memory_order_relaxed);
    if (state != ABSENT)
        atomic_store_explicit(&block->in_use, true, memory_order_release);
    unsigned before = watches[visit->line.state], after = watches[state];
    if (after & ~before)
        shadow_watch(address, LINE_BYTES, after);
    if (before & ~after)
        shadow_unwatch(address, LINE_BYTES, before & ~after);
}

/* Visits the lines of a range until one is refused. It skips absent ones unless `absent_too`. */
static inline bool visit_lines(uintptr_t address, size_t size_bytes, const void *site,
                               bool absent_too, visitor *visit_line)
{
    uint64_t start = address, end = start + size_bytes;
    while (start < end && start <= UINT32_MAX) {
        uintptr_t at = start, line_address = at / LINE_BYTES * LINE_BYTES;
        struct block *block = blocks[at / BLOCK_BYTES];
        if (!absent_too && !(block && block->in_use)) {
            start += BLOCK_BYTES - at % BLOCK_BYTES;
            continue;
        }
        struct visit visit = {.line_address = line_address, .site = site};
        if (block)
            visit.line = atomic_load_explicit(&block->lines[at % BLOCK_BYTES / LINE_BYTES],
                                              memory_order_relaxed);
        visit.start = at - line_address;
        visit.end = end - line_address < LINE_BYTES ? end - line_address : LINE_BYTES;
        if ((absent_too || visit.line.state != ABSENT) && !visit_line(&visit))
            return false;
        start += LINE_BYTES - visit.start;
    }
    return true;
}

static bool touches_write(const struct visit *visit, enum state state)
{
    const struct line *line = &visit->line;
    return line->state == state && visit->start < line->end && line->start < visit->end;
}

static bool report_old_bytes(const struct visit *visit, const char *reader)
{
    const struct line *line = &visit->line;
    unsigned start = visit->start > line->start ? visit->start : line->start;
    unsigned end = visit->end < line->end ? visit->end : line->end;
    struct place place = regions_locate(visit->line_address + start);
    return channel_report(visit->site, "dsp_stale_cache",
                          PLACE("place") ",\"size\":%u,\"reader\":\"%s\","
                                         "\"written_site\":%u",
                          AS_PLACE(place), end - start, reader, (unsigned)line->site);
}

static bool load(struct visit *visit)
{
    if (visit->line.state == ABSENT)
        set_line(visit, CLEAN);
    return !touches_write(visit, STALE) || report_old_bytes(visit, "dsp");
}

/* A vector may hold a neighbour's bytes in lanes that go unused, so those prove nothing. */
static bool load_vector(struct visit *visit)
{
    bool is_whole = visit->end - visit->start == LINE_BYTES;
    bool is_all_stale = visit->line.end - visit->line.start == LINE_BYTES;
    return (visit->line.state == STALE && !(is_whole && is_all_stale)) || load(visit);
}

static bool store(struct visit *visit)
{
    if (visit->line.state != DIRTY)
        set_line(visit, DIRTY);
    return true;
}

static bool flush(struct visit *visit)
{
    if (visit->line.state == DIRTY)
        set_line(visit, CLEAN);
    return true;
}

static bool invalidate(struct visit *visit)
{
    if (visit->line.state != ABSENT)
        set_line(visit, ABSENT);
    return true;
}

static bool read_past(struct visit *visit)
{
    return !touches_write(visit, DIRTY) || report_old_bytes(visit, "dma");
}

static bool write_past(struct visit *visit)
{
    set_line(visit, STALE);
    return true;
}

static bool write_through(struct visit *visit)
{
    if (touches_write(visit, DIRTY) || touches_write(visit, STALE))
        set_line(visit, CLEAN);
    return true;
}

static bool watch_access(const struct access *access)
{
    enum access_kind kind = access->kind;
    if (kind == ACCESS_DMA_READ || kind == ACCESS_DMA_WRITE)
        return true;
    visitor *visit_line = access_writes(kind) ? store : kind == ACCESS_LOAD ? load : load_vector;
    return visit_lines(access->address, access->size_bytes, access->site, true, visit_line);
}

/* FastRPC flushes and invalidates an argument, and a new mapping has no lines in the cache. */
static void follow_region(uintptr_t address, size_t size_bytes, bool live, bool in_vtcm)
{
    if (in_vtcm)
        return;
    cache_invalidate(address, size_bytes);
    (live ? shadow_watch : shadow_unwatch)(address, size_bytes, BOTH_WATCHES);
}

void cache_start_tracking(void)
{
    access_add_watcher(BOTH_WATCHES, watch_access);
    regions_on_change(follow_region);
}

void cache_flush(uintptr_t address, size_t size_bytes)
{
    visit_lines(address, size_bytes, NULL, false, flush);
}

void cache_invalidate(uintptr_t address, size_t size_bytes)
{
    visit_lines(address, size_bytes, NULL, false, invalidate);
}

void cache_invalidate_all(void)
{
    for (uintptr_t index = 0; index < BLOCK_COUNT; index++) {
        struct block *block = blocks[index];
        /* The flag is cleared first, since another thread may bring in a line meanwhile. */
        if (block && atomic_exchange(&block->in_use, false))
            visit_lines(index * BLOCK_BYTES, BLOCK_BYTES, NULL, true, invalidate);
    }
}

bool cache_check_bypassing_read(uintptr_t address, size_t size_bytes, const void *site)
{
    return visit_lines(address, size_bytes, site, false, read_past);
}

void cache_note_dma_write(uintptr_t address, size_t size_bytes, bool bypasses, const void *site)
{
    visit_lines(address, size_bytes, site, false, bypasses ? write_past : write_through);
}
