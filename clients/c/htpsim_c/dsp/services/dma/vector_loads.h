/* Tells a vector load that races with a copy from one that only runs past the data before it. */
#pragma once

#include "dsp/services/dma/rows.h"

/* Returns the rows whose loads must be seen while a copy to `target` is in flight. */
struct rows vector_load_rows_to_watch(const struct rows *target);

/* Returns the bytes of a target that this thread's load is meant to read, which may be none. */
struct range vector_load_overlap(const struct rows *target, struct range load);

/* Notes where this thread's load ends, since its next load may be the second of a pair. */
void vector_load_remember(uintptr_t end);

/* Notes that this thread has moved on to other work, so that its next load starts afresh. */
void vector_load_forget(void);
