/* One side of a DMA copy: rows of equal size, whose starts are a stride apart. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The addresses from `start` up to `end`. It is empty if they are equal. */
struct range {
    uint64_t start, end;
};

struct rows {
    uint32_t start, row_bytes, stride_bytes, count;
};

static inline struct range rows_at(const struct rows *rows, uint32_t index)
{
    uint64_t start = rows->start + (uint64_t)index * rows->stride_bytes;
    return (struct range){start, start + rows->row_bytes};
}

/* Returns the range from the first row's start to the last one's end. */
static inline struct range rows_extent(const struct rows *rows)
{
    return (struct range){rows->start, rows_at(rows, rows->count - 1).end};
}

/* Returns the rows as a single one if no whole vector lies between two of them. */
struct rows rows_joined(const struct rows *rows);

/* Returns the first part of `range` that lies in one row, which is empty if there is none. */
struct range rows_overlap(const struct rows *rows, struct range range);

/* Returns some range that lies in both, which is empty if there is none. */
struct range rows_overlap_rows(const struct rows *rows, const struct rows *others);
