/* The descriptors of user DMA, in each architecture's layout. */
#pragma once

#include "dsp/services/dma/rows.h"

/* What every layout begins with. */
struct descriptor {
    struct descriptor *next;
    uint32_t control, source, target;
};

/* What a descriptor asks for. */
struct transfer {
    struct rows source, target;
    bool source_bypasses_cache, target_bypasses_cache;
};

enum { DESCRIPTOR_DONE_BIT = 31 };

/* Reads a descriptor. One that is malformed, or that htpsim cannot model, ends the session. */
struct transfer descriptor_read(const struct descriptor *descriptor, const void *site);
