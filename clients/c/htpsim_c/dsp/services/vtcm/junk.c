/* A vector is unwritten if no store has been seen there and it still holds junk. Neither test is
 * enough: the C library's stores are not seen, and a byte that is stored may equal the junk.
 */

#include "dsp/services/vtcm/junk.h"

#include <sys/param.h>

#include "dsp/runtime/access.h"
#include "dsp/runtime/channel.h"
#include "dsp/runtime/regions.h"

enum {
    VECTOR_WORDS = HTPSIM_VECTOR_BYTES / sizeof(uint32_t),
    CROUTON_BYTES = 2048,
    BOTH_WATCHES = WATCH_UNWRITTEN_LOADS | WATCH_UNWRITTEN_STORES,
};

/* Scatters the bits of a number, with the constants of MurmurHash3. */
static uint32_t mix(uint32_t value)
{
    value = (value ^ value >> 16) * 0x85ebca6b;
    value = (value ^ value >> 13) * 0xc2b2ae35;
    return value ^ value >> 16;
}

/* The first word of a vector of junk decides the others. */
static uint32_t word_after(uint32_t first, unsigned lane)
{
    return lane ? mix(first + lane) : first;
}

static bool is_junk(const uint32_t *vector)
{
    for (unsigned lane = 1; lane < VECTOR_WORDS; lane++)
        if (vector[lane] != word_after(vector[0], lane))
            return false;
    return true;
}

static bool is_unwritten(uintptr_t address)
{
    if (!(htpsim_shadow[address / HTPSIM_VECTOR_BYTES] & WATCH_UNWRITTEN_LOADS))
        return false;
    if (is_junk((const uint32_t *)(address - address % HTPSIM_VECTOR_BYTES)))
        return true;
    junk_forget(address, 1);
    return false;
}

/* Returns the first address from `start` whose vector is not as given, or else `end`. */
static uintptr_t skip_vectors(uintptr_t start, uintptr_t end, bool unwritten)
{
    while (start < end && is_unwritten(start) == unwritten)
        start += HTPSIM_VECTOR_BYTES - start % HTPSIM_VECTOR_BYTES;
    return MIN(start, end);
}

bool junk_check_read(uintptr_t address, size_t size_bytes, const void *site)
{
    uintptr_t end = address + size_bytes, start = skip_vectors(address, end, false);
    if (start == end)
        return true;
    struct place place = regions_locate(start);
    return channel_report(site, "dsp_uninitialized_read", PLACE("place") ",\"size\":%zu",
                          AS_PLACE(place), skip_vectors(start, end, true) - start);
}

static bool watch_access(const struct access *access)
{
    enum access_kind kind = access->kind;
    if (kind == ACCESS_LOAD)
        return junk_check_read(access->address, access->size_bytes, access->site);
    if (kind == ACCESS_DMA_READ || kind == ACCESS_DMA_WRITE) /* `copy_begin` looks at these. */
        return true;
    junk_forget(access->address, access->size_bytes);
    /* Correct vector code computes on lanes that it never wrote, and then ignores them. It may
     * do so for many rows, as llama.cpp's attention does. The accesses that follow will be near
     * this one, so they are spared the closer look too.
     */
    if (kind != ACCESS_STORE)
        junk_forget(access->address / CROUTON_BYTES * CROUTON_BYTES, CROUTON_BYTES);
    return true;
}

void junk_fill(void *address, size_t size_bytes, uint32_t seed)
{
    uint32_t *vector = address;
    for (size_t index = 0; index < size_bytes / HTPSIM_VECTOR_BYTES; index++) {
        uint32_t first = mix(mix(seed) + index);
        for (unsigned lane = 0; lane < VECTOR_WORDS; lane++)
            *vector++ = word_after(first, lane);
    }
    access_add_watcher(BOTH_WATCHES, watch_access);
    shadow_watch((uintptr_t)address, size_bytes, BOTH_WATCHES);
}

void junk_forget(uintptr_t address, size_t size_bytes)
{
    shadow_unwatch(address, size_bytes, BOTH_WATCHES);
}
