/* The shadow map, which says of each vector of the address space why it needs a closer look. */
#include <sys/param.h>

#include "dsp/runtime/access.h"

unsigned char htpsim_shadow[1 << 25];

struct marks {
    unsigned char *first, *last;
};

/* A range that runs off the end of the address space is cut short there. */
static struct marks marks_of(uintptr_t address, size_t size_bytes)
{
    uintptr_t last = address + MIN(size_bytes - 1, UINTPTR_MAX - address);
    return (struct marks){
        &htpsim_shadow[address / HTPSIM_VECTOR_BYTES],
        &htpsim_shadow[last / HTPSIM_VECTOR_BYTES],
    };
}

/* Only a range's first and last vector can be shared with another thread's range, so only those
 * need atomic operations. The loops between them compile to vector instructions.
 */
void shadow_watch(uintptr_t address, size_t size_bytes, unsigned watches)
{
    if (!size_bytes)
        return;
    struct marks marks = marks_of(address, size_bytes);
    if (~*marks.first & watches)
        __atomic_fetch_or(marks.first, watches, __ATOMIC_RELAXED);
    for (unsigned char *mark = marks.first + 1; mark < marks.last; mark++)
        *mark |= watches;
    if (~*marks.last & watches)
        __atomic_fetch_or(marks.last, watches, __ATOMIC_RELAXED);
}

void shadow_unwatch(uintptr_t address, size_t size_bytes, unsigned watches)
{
    if (!size_bytes)
        return;
    struct marks marks = marks_of(address, size_bytes);
    if (*marks.first & watches)
        __atomic_fetch_and(marks.first, ~watches, __ATOMIC_RELAXED);
    for (unsigned char *mark = marks.first + 1; mark < marks.last; mark++)
        *mark &= ~watches;
    if (*marks.last & watches)
        __atomic_fetch_and(marks.last, ~watches, __ATOMIC_RELAXED);
}

unsigned shadow_watches(uintptr_t address, size_t size_bytes)
{
    if (!size_bytes)
        return 0;
    struct marks marks = marks_of(address, size_bytes);
    unsigned char watches = 0;
    for (const unsigned char *mark = marks.first; mark <= marks.last; mark++)
        watches |= *mark;
    return watches;
}
