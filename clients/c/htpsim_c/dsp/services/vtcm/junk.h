/* The junk that fresh VTCM holds, and the reads that get it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Fills a grant, which starts on a vector's boundary. The same seed gives the same junk. */
void junk_fill(void *address, size_t size_bytes, uint32_t seed);

/* Stops looking for junk in a range. */
void junk_forget(uintptr_t address, size_t size_bytes);

/* Reports the first vectors of a read that hold only junk. Returns false if it is refused. */
bool junk_check_read(uintptr_t address, size_t size_bytes, const void *site);
