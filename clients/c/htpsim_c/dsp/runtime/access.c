/* Looks closely at the accesses that the shadow map has singled out. */
#include "dsp/runtime/access.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "dsp/runtime/channel.h"
#include "dsp/runtime/regions.h"
#include "dsp/runtime/unsynced.h"

enum { VECTOR_BYTES = HTPSIM_VECTOR_BYTES, MOST_WATCHERS = 8 };

#define ACCESS_FIELDS "\"kind\":\"%s\",\"size\":%zu," PLACE("place")

static const char *const kind_names[] = {
    [ACCESS_LOAD] = "load",
    [ACCESS_VECTOR_LOAD] = "vector load",
    [ACCESS_GATHER] = "gather",
    [ACCESS_HMX_LOAD] = "HMX load",
    [ACCESS_DMA_READ] = "DMA read",
    [ACCESS_STORE] = "store",
    [ACCESS_VECTOR_STORE] = "vector store",
    [ACCESS_SCATTER] = "scatter",
    [ACCESS_HMX_STORE] = "HMX store",
    [ACCESS_DMA_WRITE] = "DMA write",
};

static struct {
    unsigned watches;
    access_watcher *inspect;
} watchers[MOST_WATCHERS];
static _Atomic int watcher_count;

void access_add_watcher(unsigned watches, access_watcher *watcher)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    int index = 0;
    while (index < watcher_count && watchers[index].inspect != watcher)
        index++;
    if (index == MOST_WATCHERS)
        abort();
    watchers[index].watches |= watches;
    watchers[index].inspect = watcher;
    watcher_count += index == watcher_count;
    pthread_mutex_unlock(&lock);
}

static uintptr_t vector_start(uintptr_t address)
{
    return address / VECTOR_BYTES * VECTOR_BYTES;
}

/* HVX code loads whole vectors, so each of those need only hold a byte of the data. */
static bool is_within(const struct access *access, struct bounds bounds)
{
    uintptr_t start = access->address;
    size_t size_bytes = access->size_bytes;
    if (access->kind == ACCESS_VECTOR_LOAD && bounds.start != bounds.end) {
        bounds.start = vector_start(bounds.start);
        size_bytes = vector_start(size_bytes - 1) + 1;
    }
    return start >= bounds.start && start < bounds.end && size_bytes <= bounds.end - start;
}

bool access_report(const char *name, const struct access *access)
{
    struct place place = regions_locate(access->address);
    return channel_report(access->site, name, ACCESS_FIELDS, kind_names[access->kind],
                          access->size_bytes, AS_PLACE(place));
}

static bool inspect(const struct access *access)
{
    unsigned watches = shadow_watches(access->address, access->size_bytes);
    watches &= access_writes(access->kind) ? HTPSIM_WATCH_STORES : HTPSIM_WATCH_LOADS;
    if (watches & WATCH_BOUNDS) {
        struct bounds bounds;
        if (!regions_bounds(access->address, &bounds) || !is_within(access, bounds))
            return access_report("dsp_outside_region", access);
        if (!access_writes(access->kind) && !unsynced_check(access))
            return false;
    }
    for (int index = 0; watches && index < watcher_count; index++) {
        if ((watches & watchers[index].watches) && !watchers[index].inspect(access))
            return false;
    }
    return true;
}

bool access_check(enum access_kind kind, const void *address, size_t size_bytes, const void *site)
{
    return inspect(&(struct access){kind, (uintptr_t)address, size_bytes, site});
}

bool access_check_vtcm(enum access_kind kind, const void *address, size_t size_bytes,
                       const void *site)
{
    struct access access = {kind, (uintptr_t)address, size_bytes, site};
    struct bounds bounds;
    if (!regions_bounds(access.address, &bounds) || !bounds.in_vtcm)
        return access_report("dsp_outside_vtcm", &access);
    return inspect(&access);
}

/* Returns the address for an access to use. A refused load gets zeros. */
static void *address_for(enum access_kind kind, void *address, size_t size_bytes, const void *site)
{
    static _Alignas(2 * VECTOR_BYTES) char zeros[2 * VECTOR_BYTES], discarded[2 * VECTOR_BYTES];
    if (access_check(kind, address, size_bytes, site))
        return address;
    return access_writes(kind) ? discarded : zeros;
}

static void *aligned_address_for(enum access_kind kind, void *address, size_t size_bytes,
                                 const void *site)
{
    uintptr_t given = (uintptr_t)address, aligned = vector_start(given);
    if (aligned != given) {
        struct place place = regions_locate(given);
        channel_report(site, "dsp_misaligned_vector", ACCESS_FIELDS ",\"low_bits\":%u",
                       kind_names[kind], size_bytes, AS_PLACE(place), (unsigned)(given - aligned));
    }
    return address_for(kind, (void *)aligned, size_bytes, site);
}

/* No scalar is as large as a vector, and copying one vector's bytes is a way to load it. */
static enum access_kind load_of(size_t size_bytes)
{
    bool whole_vectors = size_bytes == VECTOR_BYTES || size_bytes == 2 * VECTOR_BYTES;
    return whole_vectors ? ACCESS_VECTOR_LOAD : ACCESS_LOAD;
}

void *htpsim_inspect_load(void *address, unsigned size_bytes)
{
    return address_for(load_of(size_bytes), address, size_bytes, CALLER);
}

void *htpsim_inspect_store(void *address, unsigned size_bytes)
{
    enum access_kind kind = load_of(size_bytes) == ACCESS_LOAD ? ACCESS_STORE : ACCESS_VECTOR_STORE;
    return address_for(kind, address, size_bytes, CALLER);
}

void *htpsim_inspect_vector_load(void *address, unsigned size_bytes)
{
    return aligned_address_for(ACCESS_VECTOR_LOAD, address, size_bytes, CALLER);
}

void *htpsim_inspect_vector_store(void *address, unsigned size_bytes)
{
    return aligned_address_for(ACCESS_VECTOR_STORE, address, size_bytes, CALLER);
}

static void *checked_move(void *to, const void *from, size_t size_bytes, const void *site)
{
    bool may_load = access_check(ACCESS_LOAD, from, size_bytes, site);
    bool may_store = access_check(ACCESS_STORE, to, size_bytes, site);
    return may_load && may_store ? memmove(to, from, size_bytes) : to;
}

void *htpsim_memcpy(void *to, const void *from, unsigned size_bytes)
{
    return checked_move(to, from, size_bytes, CALLER);
}

void *htpsim_memmove(void *to, const void *from, unsigned size_bytes)
{
    return checked_move(to, from, size_bytes, CALLER);
}

void *htpsim_memset(void *to, int byte, unsigned size_bytes)
{
    return access_check(ACCESS_STORE, to, size_bytes, CALLER) ? memset(to, byte, size_bytes) : to;
}
