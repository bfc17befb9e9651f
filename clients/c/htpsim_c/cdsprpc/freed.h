/* Explains a crash on freed rpcmem, whose addresses the library keeps inaccessible. */
#pragma once

#include <stddef.h>

/* Reports to the device any later SIGSEGV in this range. The signal then takes its usual course.
 * The caller must hold the library's lock.
 */
void freed_watch(const void *memory, size_t size_bytes);
