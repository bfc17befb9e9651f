#include "dsp/intrinsics/hvx/vector_memory.h"

#include <string.h>

#include "dsp/intrinsics/instructions.h"
#include "dsp/runtime/access.h"

enum { VECTOR_BYTES = HTPSIM_VECTOR_BYTES };

/* Bytes of a vector that follow one another. */
struct run {
    unsigned start, size_bytes;
};

/* Returns the first index, from `start` on, at which a predicate's byte is `wanted`, or 128. */
static unsigned find_byte(const v6_ub *predicate, unsigned start, uint8_t wanted)
{
    typedef V6_VECTOR_OF(char, 32) quarter;
    for (; start < VECTOR_BYTES; start = (start | 31) + 1) {
        quarter matches = ((const quarter *)predicate)[start / 32] == (char)wanted;
        unsigned bits = (unsigned)__builtin_ia32_pmovmskb256(matches) >> start % 32;
        if (bits)
            return start + (unsigned)__builtin_ctz(bits);
    }
    return VECTOR_BYTES;
}

/* Advances `run`, which starts out empty, to the next enabled bytes. Returns false at the end. */
static bool next_run(const v6_ub *enabled, struct run *run)
{
    run->start = find_byte(enabled, run->start + run->size_bytes, 0xFF);
    run->size_bytes = find_byte(enabled, run->start, 0) - run->start;
    return run->size_bytes > 0;
}

static uint8_t *vector_at(uintptr_t address)
{
    return (uint8_t *)(address - address % VECTOR_BYTES);
}

/* The address need not be aligned: that is how code stores the part of a vector that it wants.
 * Disabled bytes are never written, since another thread may own them.
 */
void htpsim_masked_store(v6_ub enabled, v6_address address, v6_ub data)
{
    uint8_t *vector = vector_at((uintptr_t)address);
    for (struct run run = {0}; next_run(&enabled, &run);)
        if (access_check(ACCESS_VECTOR_STORE, vector + run.start, run.size_bytes, CALLER))
            memcpy(vector + run.start, (uint8_t *)&data + run.start, run.size_bytes);
}

/* The bytes of the vector that a gather or a scatter moves, and where each element is in memory. */
struct transfer {
    v6_ub moved;
    uint32_t addresses[VECTOR_BYTES / 2];
};

static bool is_watched(enum access_kind kind, uintptr_t address, unsigned size_bytes)
{
    unsigned watches = access_writes(kind) ? HTPSIM_WATCH_STORES : HTPSIM_WATCH_LOADS;
    return htpsim_watches((void *)address, size_bytes, 1) & watches;
}

/* Drops the elements that are out of range, and checks the others. Whatever lies between them is
 * not touched, so it is not checked. Returns false if the device refuses an element.
 */
static inline __attribute__((always_inline)) bool
plan(struct transfer *transfer, enum access_kind kind, const struct v6_elements *elements,
     unsigned element_bytes, const void *site)
{
    const uint32_t *offsets = (const uint32_t *)&elements->offsets;
    uint32_t *addresses = transfer->addresses, lowest = UINT32_MAX, highest = 0;
    uint8_t *moved = (uint8_t *)&transfer->moved;
    transfer->moved = elements->enabled;
    for (unsigned i = 0; i < VECTOR_BYTES / element_bytes; i++, moved += element_bytes) {
        uint32_t enabled = 0;
        addresses[i] = (elements->base & -element_bytes) + offsets[i];
        if (offsets[i] > elements->last_offset)
            memset(moved, 0, element_bytes);
        memcpy(&enabled, moved, element_bytes);
        if (!enabled)
            continue;
        if (is_watched(kind, addresses[i], element_bytes) &&
            !access_check_vtcm(kind, (void *)addresses[i], element_bytes, site))
            return false;
        lowest = v6_min(lowest, addresses[i]);
        highest = v6_max(highest, addresses[i]);
    }
    /* Memory that nothing watches may still be outside VTCM, which is one range of addresses. */
    return lowest > highest || (access_check_vtcm(kind, (void *)lowest, element_bytes, site) &&
                                access_check_vtcm(kind, (void *)highest, element_bytes, site));
}

/* Copies the bytes of one element that `moved` enables. */
static inline void copy_element(uint8_t *to, const uint8_t *from, const uint8_t *moved,
                                unsigned element_bytes)
{
    if (memcmp(moved, "\xFF\xFF\xFF\xFF", element_bytes) == 0) {
        memcpy(to, from, element_bytes);
        return;
    }
    for (unsigned k = 0; k < element_bytes; k++)
        if (moved[k])
            to[k] = from[k];
}

/* This and `scatter` are inlined for each size of element, which turns their copies into moves. */
static inline __attribute__((always_inline)) void
gather(uint8_t *to, const struct v6_elements *elements, unsigned element_bytes, const void *site)
{
    struct transfer transfer;
    if (!plan(&transfer, ACCESS_GATHER, elements, element_bytes, site))
        return;
    uint8_t gathered[VECTOR_BYTES];
    for (unsigned i = 0, k = 0; k < VECTOR_BYTES; i++, k += element_bytes)
        copy_element(gathered + k, (uint8_t *)transfer.addresses[i],
                     (uint8_t *)&transfer.moved + k, element_bytes);
    for (struct run run = {0}; next_run(&transfer.moved, &run);)
        if (access_check_vtcm(ACCESS_SCATTER, to + run.start, run.size_bytes, site))
            memcpy(to + run.start, gathered + run.start, run.size_bytes);
}

static inline __attribute__((always_inline)) void
scatter(const struct v6_elements *elements, const uint8_t *data, bool adds, unsigned element_bytes,
        const void *site)
{
    struct transfer transfer;
    if (!plan(&transfer, ACCESS_SCATTER, elements, element_bytes, site))
        return;
    for (unsigned i = 0, k = 0; k < VECTOR_BYTES; i++, k += element_bytes) {
        uint8_t *to = (uint8_t *)transfer.addresses[i], *moved = (uint8_t *)&transfer.moved + k;
        uint32_t value = 0, old = 0;
        memcpy(&value, data + k, element_bytes);
        if (adds && *moved)
            memcpy(&old, to, element_bytes);
        value += old;
        copy_element(to, (uint8_t *)&value, moved, element_bytes);
    }
}

void htpsim_gather(v6_address to, struct v6_elements elements)
{
    if (elements.element_bytes == 2)
        gather(vector_at((uintptr_t)to), &elements, 2, CALLER);
    else
        gather(vector_at((uintptr_t)to), &elements, 4, CALLER);
}

void htpsim_scatter(struct v6_elements elements, v6_ub data, int adds)
{
    if (adds) /* Only this form aligns its offsets. */
        elements.offsets &= -elements.element_bytes;
    if (elements.element_bytes == 2)
        scatter(&elements, (uint8_t *)&data, adds, 2, CALLER);
    else
        scatter(&elements, (uint8_t *)&data, adds, 4, CALLER);
}

/* Gathers and scatters are complete when they return, so there is nothing to release. */
void htpsim_scatter_release(uint32_t address)
{
    (void)address;
}

void htpsim_vmem_load(uint32_t address)
{
    access_check(ACCESS_VECTOR_LOAD, vector_at(address), VECTOR_BYTES, CALLER);
}
