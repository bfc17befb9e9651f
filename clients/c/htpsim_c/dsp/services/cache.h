/* The DSP's cache, which matters only when DMA bypasses it.
 *
 * Memory always holds the newest bytes. This keeps each line's state, so that a read which would
 * get old bytes on a device is reported. No line is ever evicted, because that is the case in which
 * a missing flush or invalidate shows.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts to follow the lines of arguments and mappings. Only code that uses DMA pays for that. */
void cache_start_tracking(void);

/* Writes the stores in a range back, so that DMA which bypasses the cache sees them. */
void cache_flush(uintptr_t address, size_t size_bytes);

/* Drops a range from the cache. Dirty lines are first written back (assumed). */
void cache_invalidate(uintptr_t address, size_t size_bytes);
void cache_invalidate_all(void);

/* Reports stores that a read which bypasses the cache would miss. Returns false if refused. */
bool cache_check_bypassing_read(uintptr_t address, size_t size_bytes, const void *site);

/* Notes that the DMA copy which was started at `site` has written a range. */
void cache_note_dma_write(uintptr_t address, size_t size_bytes, bool bypasses, const void *site);
