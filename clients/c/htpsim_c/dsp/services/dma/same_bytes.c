#include "dsp/services/dma/same_bytes.h"

#include <string.h>

#include "dsp/runtime/regions.h"

/* The host may have taken the source away since the copy began. */
static bool has_its_source(const struct transfer *transfer)
{
    struct bounds bounds;
    return !regions_bounds(transfer->source.start, &bounds) || bounds.start != bounds.end;
}

/* Compares what a transfer writes to `range` with the bytes that start at `expected`. */
static bool writes(const struct transfer *transfer, struct range range, uintptr_t expected)
{
    const struct rows *target = &transfer->target;
    uint64_t first_end = rows_at(target, 0).end;
    bool skips_rows = range.start > first_end && target->stride_bytes > 0;
    uint32_t index = skips_rows ? (uint32_t)(range.start - first_end) / target->stride_bytes : 0;
    for (; index < target->count && rows_at(target, index).start < range.end; index++) {
        struct range row = rows_at(target, index);
        uint64_t start = row.start > range.start ? row.start : range.start;
        uint64_t end = row.end < range.end ? row.end : range.end;
        uintptr_t source = rows_at(&transfer->source, index).start + (start - row.start);
        uintptr_t wanted = expected + (start - range.start);
        if (start < end && memcmp((void *)source, (void *)wanted, end - start) != 0)
            return false;
    }
    return true;
}

bool same_bytes_are_in_place(const struct transfer *transfer, struct range range)
{
    return has_its_source(transfer) && writes(transfer, range, range.start);
}

bool same_bytes_are_written(const struct transfer *one, const struct transfer *other)
{
    if (!has_its_source(one) || !has_its_source(other))
        return false;
    for (uint32_t index = 0; index < one->target.count; index++)
        if (!writes(other, rows_at(&one->target, index), rows_at(&one->source, index).start))
            return false;
    return true;
}
