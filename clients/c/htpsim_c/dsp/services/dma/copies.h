/* The DMA copies that are in flight, and the accesses that race with them. */
#pragma once

#include <pthread.h>

#include "dsp/services/dma/descriptors.h"

struct copy {
    struct transfer transfer;
    struct descriptor *descriptor;
    struct descriptor as_started; /* What the descriptor held. */
    const void *site;             /* Where DSP code started it. */
    const void *engine;           /* Copies on one engine run in order, and so never race. */
    pthread_t thread;             /* The one that started it. */
    struct rows watched_target;   /* It may be wider than the target. */
    unsigned pauses;              /* How often its thread paused after loading the descriptor. */
    bool refused;                 /* It moves no bytes. */
    bool shares_vectors;          /* With another copy, which needs the same watches. */
    struct copy *next_on_engine, *older, *newer;
};

/* Starts the checks that copies need. Call it before DSP code makes its first store. */
void copies_start_watching(void);

/* Checks a copy as any access is checked, and then each access against it until it lands. */
void copy_begin(struct copy *copy);

/* Moves its bytes, and marks its descriptor as done. */
void copy_land(struct copy *copy);

/* Reports that `action` comes before the wait for a copy. Returns false if that is refused.
 * `touched` are the bytes that the action uses, if any.
 */
bool copy_report(const struct copy *copy, const char *action, struct range touched,
                 const void *site);
