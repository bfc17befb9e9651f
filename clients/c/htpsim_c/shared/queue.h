/* One end of a dspqueue. `queue.c` and `packets.c` serve both the host and the DSP.
 *
 * The device holds the packets, and decides every call. It also keeps a page of counters up to
 * date, so that polling an empty ring, or waiting for a change, takes no request.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "dspqueue.h"
#include "frames.h"

enum side { SIDE_HOST, SIDE_DSP };

struct ring_counters {
    _Atomic uint32_t packets;
    _Atomic uint32_t written; /* How many packets it has ever taken. */
    _Atomic uint32_t changes; /* A futex. */
};

struct counters {
    _Atomic int32_t error; /* For the error callback. It is 0 while the queue lives. */
    struct ring_counters rings[2]; /* By the side that writes each. */
    _Atomic uint32_t cancels;      /* A futex, which no packet changes. */
};

struct callbacks {
    dspqueue_callback_t on_packet, on_error;
    void *context;
};

/* It is never freed, so that a call after the close can be reported. */
struct dspqueue {
    uint64_t id;
    struct callbacks callbacks;
    pthread_t packet_thread, error_thread;
    pthread_mutex_t lock;      /* For the rest. A close holds it until the device has answered. */
    struct counters *counters; /* Unmapped when the queue is closed and has no user left. */
    unsigned users;
    bool cancelled; /* A close has begun, so nothing waits any more. */
    bool closed;
};

struct queue_request {
    const void *site;
    const char *name;
    const char *fields; /* A JSON object's. */
    const void *payload;
    size_t payload_bytes;
};

static inline uint64_t queue_id_of(dspqueue_t queue)
{
    return queue ? queue->id : 0;
}

/* Makes the end of a queue from the reply that created or imported it, and starts its callbacks.
 * Those may use `*result`, so that is set first.
 */
void queue_open(dspqueue_t *result, const struct frame *reply, struct callbacks callbacks);

/* Returns the counters, or NULL if the queue is NULL or closed. Pair it with `queue_leave`. */
struct counters *queue_enter(dspqueue_t queue);
void queue_leave(dspqueue_t queue);

enum wait_result { WAIT_CHANGED, WAIT_EXPIRED, WAIT_INTERRUPTED };

/* Returns the moment `timeout_us` from now, which for DSPQUEUE_TIMEOUT_NONE never comes. */
int64_t queue_deadline_us(uint32_t timeout_us);

/* Waits until a futex of the counters is no longer `seen`. Closing the queue interrupts it. */
enum wait_result queue_wait(dspqueue_t queue, _Atomic uint32_t *futex, uint32_t seen,
                            int64_t deadline_us);

/* Each side defines what follows. */

extern const enum side this_side;

/* Sends a request, and returns the status for the program. The caller releases the reply. */
int queue_ask(const struct queue_request *request, struct frame *reply);

bool queue_device_is_gone(void);

/* Turns the buffers of a reply into the caller's own, and maintains its cache for those that have
 * the flag `flush` or `invalidate`.
 */
void queue_adopt_buffers(struct dspqueue_buffer *buffers, uint32_t count, uint32_t flush,
                         uint32_t invalidate);
