#include "dsp/services/dma/rows.h"

#include "dsp/runtime/checks.h"

struct rows rows_joined(const struct rows *rows)
{
    if (rows->count == 1 || rows->stride_bytes >= rows->row_bytes + HTPSIM_VECTOR_BYTES)
        return *rows;
    uint32_t size_bytes = rows_extent(rows).end - rows->start;
    return (struct rows){rows->start, size_bytes, size_bytes, 1};
}

struct range rows_overlap(const struct rows *rows, struct range range)
{
    struct range extent = rows_extent(rows), row = rows_at(rows, 0);
    if (range.start >= extent.end || range.end <= extent.start)
        return (struct range){0};
    if (range.start >= row.end) /* Go to the first row that ends after the range's start. */
        row = rows_at(rows, (uint32_t)(range.start - row.end) / rows->stride_bytes + 1);
    if (row.start >= range.end)
        return (struct range){0};
    return (struct range){row.start > range.start ? row.start : range.start,
                          row.end < range.end ? row.end : range.end};
}

struct range rows_overlap_rows(const struct rows *rows, const struct rows *others)
{
    struct range part = rows_overlap(rows, rows_extent(others));
    if (part.start == part.end)
        return part;
    for (uint32_t index = 0; index < others->count; index++) {
        part = rows_overlap(rows, rows_at(others, index));
        if (part.start != part.end)
            break;
    }
    return part;
}
