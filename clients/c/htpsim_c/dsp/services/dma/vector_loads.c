/* Vector code loads a pair of vectors for the last bytes of its data, or loads one vector ahead.
 * So a load that starts in the first vector of a target may be meant for the data before it.
 *
 * A real race on a large target shows at its second vector. A small target may have no second one,
 * so there the load is excused only if it directly follows a load of the vector before it.
 */

#include "dsp/services/dma/vector_loads.h"

#include "dsp/runtime/checks.h"
#include "dsp/runtime/regions.h"

enum { LARGEST_SMALL_TARGET_BYTES = 2 * HTPSIM_VECTOR_BYTES };

static _Thread_local uintptr_t last_load_end;

static bool is_small(const struct rows *target)
{
    return rows_extent(target).end - target->start <= LARGEST_SMALL_TARGET_BYTES;
}

struct rows vector_load_rows_to_watch(const struct rows *target)
{
    if (!is_small(target) || target->start == 0)
        return rows_joined(target);
    /* The first load of such a pair always covers the byte before the target. */
    uint32_t start = target->start - 1, size_bytes = rows_extent(target).end - start;
    return (struct rows){start, size_bytes, size_bytes, 1};
}

static bool may_be_past_other_data(const struct rows *target, struct range load)
{
    if (load.start - target->start >= HTPSIM_VECTOR_BYTES)
        return false;
    if (is_small(target) && load.start != last_load_end)
        return false;
    return regions_locate(target->start).offset != 0;
}

/* A vector may hold a neighbour's bytes in lanes that go unused. So a load of one races with a copy
 * only if it starts where a row does, or lies wholly in a row.
 */
struct range vector_load_overlap(const struct rows *target, struct range load)
{
    struct range part = rows_overlap(target, load);
    if (part.start == part.end || part.start != load.start || may_be_past_other_data(target, load))
        return (struct range){0};
    uint32_t offset = load.start - target->start;
    bool starts_row = (target->stride_bytes ? offset % target->stride_bytes : offset) == 0;
    return starts_row || part.end == load.end ? part : (struct range){0};
}

void vector_load_remember(uintptr_t end)
{
    last_load_end = end;
}

void vector_load_forget(void)
{
    last_load_end = 0;
}
