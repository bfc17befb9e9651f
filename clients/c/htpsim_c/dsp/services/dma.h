/* What the rest of the runtime needs of user DMA. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Tells the device how much has been copied since it was last told, if anything. */
void dma_report_totals(void);

/* Reports and lands the copies that use a range, because `action` is about to take it away. */
void dma_finish_copies_in(const void *address, size_t size_bytes, const char *action,
                          const void *site);
