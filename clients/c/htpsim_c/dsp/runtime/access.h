/* How the runtime's own parts check the memory that they touch for DSP code, and watch ranges. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "dsp/runtime/checks.h"

/* Only a function that DSP code calls may use this, since it is that code's line that matters. */
#define CALLER __builtin_return_address(0)

enum access_kind {
    ACCESS_LOAD,
    ACCESS_VECTOR_LOAD, /* It may run past its data, if it stays within the last vector. */
    ACCESS_GATHER,
    ACCESS_HMX_LOAD,
    ACCESS_DMA_READ,
    ACCESS_STORE, /* This kind and all that follow it write. */
    ACCESS_VECTOR_STORE,
    ACCESS_SCATTER,
    ACCESS_HMX_STORE,
    ACCESS_DMA_WRITE,
};

struct access {
    enum access_kind kind;
    uintptr_t address;
    size_t size_bytes;
    const void *site; /* A return address in the DSP code. */
};

static inline bool access_writes(enum access_kind kind)
{
    return kind >= ACCESS_STORE;
}

/* Checks an access of any size, and reports what is wrong with it. Returns false if the device
 * refuses it, and the caller must then leave the memory alone.
 */
bool access_check(enum access_kind kind, const void *address, size_t size_bytes, const void *site);

/* Does the same for an access that works only on VTCM: a gather, a scatter, or HMX's. */
bool access_check_vtcm(enum access_kind kind, const void *address, size_t size_bytes,
                       const void *site);

/* Reports an access as the `AccessReport` with this name. Returns false if the device refuses. */
bool access_report(const char *name, const struct access *access);

/* Reasons to look closely at the loads or the stores in a range. The shadow has a bit for each. */
enum watch {
    WATCH_BOUNDS = 0x11, /* The runtime's own: a byte is in no live region, or is not synced. */
    WATCH_DMA_LOADS = 0x02,
    WATCH_DMA_STORES = 0x20,
    WATCH_CACHE_LOADS = 0x04,
    WATCH_CACHE_STORES = 0x40,
    WATCH_UNWRITTEN_LOADS = 0x08,
    WATCH_UNWRITTEN_STORES = 0x80,
};

/* Set or clear watches on every vector that a range touches. */
void shadow_watch(uintptr_t address, size_t size_bytes, unsigned watches);
void shadow_unwatch(uintptr_t address, size_t size_bytes, unsigned watches);

/* Returns every watch that is set on some vector of a range. */
unsigned shadow_watches(uintptr_t address, size_t size_bytes);

/* Looks closely at an access that is within bounds. Returns false if the device refuses it. */
typedef bool access_watcher(const struct access *access);

/* Has `watcher` called, on the thread of the access, for each that meets one of `watches`.
 * Call it before those are first set. Calling it again with the same watcher does no harm.
 */
void access_add_watcher(unsigned watches, access_watcher *watcher);
