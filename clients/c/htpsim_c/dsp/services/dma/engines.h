/* What the DMA instructions do to the engine of the calling thread. */
#pragma once

#include "dsp/services/dma/copies.h"

/* Starts the copy that one descriptor asks for, behind the thread's others. */
void engine_queue(struct descriptor *descriptor, const void *site);

/* Lands the thread's oldest copy. Returns false if it has none. */
bool engine_land_one(void);

/* Lands the thread's oldest copy, if a word that it spins on is in one of its descriptors. */
void engine_land_one_if_awaited(const void *address);

/* Lands the oldest copy of every thread. */
void engine_land_one_of_each(void);

bool engine_is_busy(void);
