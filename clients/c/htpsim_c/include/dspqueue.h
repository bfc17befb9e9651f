/* Packet queues between the host and the DSP. Names and layouts are the real library's.
 *
 * The host creates a queue and exports its id, and the DSP imports that. Each side then writes to
 * one ring and reads from the other. A packet holds a message, which is copied, and references to
 * buffers, which are not: each of those must be mapped with `fastrpc_mmap`.
 */
#ifndef HTPSIM_DSPQUEUE_H
#define HTPSIM_DSPQUEUE_H

#include <stdint.h>
#include <stdlib.h>

#include "AEEStdDef.h"

#ifdef __cplusplus
extern "C" {
#endif

#define DSPQUEUE_TIMEOUT_NONE 0xffffffff

/* The library sets MESSAGE, BUFFERS and USER_READY itself. */
enum dspqueue_packet_flags {
    DSPQUEUE_PACKET_FLAG_MESSAGE = 0x01,
    DSPQUEUE_PACKET_FLAG_BUFFERS = 0x02,
    DSPQUEUE_PACKET_FLAG_WAKEUP = 0x04,
    DSPQUEUE_PACKET_FLAG_DRIVER_READY = 0x08,
    DSPQUEUE_PACKET_FLAG_USER_READY = 0x10,
    DSPQUEUE_PACKET_FLAG_RESERVED_ZERO = 0xffe0
};

/* A buffer cannot be unmapped between a packet with REF and one with DEREF. */
enum dspqueue_buffer_flags {
    DSPQUEUE_BUFFER_FLAG_REF = 0x04,
    DSPQUEUE_BUFFER_FLAG_DEREF = 0x08,
    DSPQUEUE_BUFFER_FLAG_FLUSH_SENDER = 0x10,
    DSPQUEUE_BUFFER_FLAG_INVALIDATE_SENDER = 0x20,
    DSPQUEUE_BUFFER_FLAG_FLUSH_RECIPIENT = 0x40,
    DSPQUEUE_BUFFER_FLAG_INVALIDATE_RECIPIENT = 0x80
};
/* It is a macro because ISO C allows no enumerator that large. */
#define DSPQUEUE_BUFFER_FLAG_RESERVED_ZERO 0xffffff00

struct dspqueue_buffer {
    uint32_t fd;
    uint32_t size; /* 0 means the whole mapping, and needs an offset of 0. */
    uint32_t offset;
    uint32_t flags;
    __extension__ union {
        void *ptr; /* A read sets it to the reader's own address, with the offset added. */
        uint64_t address;
    };
};

typedef struct dspqueue *dspqueue_t;

/* Each callback has a thread of its own. A packet callback gets the error 0, and its queue must be
 * read with `dspqueue_read_noblock`.
 */
typedef void (*dspqueue_callback_t)(dspqueue_t queue, AEEResult error, void *context);

/* Only on the host. A ring's size of 0 gives the default, and either callback may be NULL. */
AEEResult dspqueue_create(int domain, uint32_t flags, uint32_t request_ring_size,
                          uint32_t response_ring_size, dspqueue_callback_t packet_callback,
                          dspqueue_callback_t error_callback, void *context, dspqueue_t *queue);
AEEResult dspqueue_export(dspqueue_t queue, uint64_t *queue_id);

/* Only on the DSP. */
AEEResult dspqueue_import(uint64_t queue_id, dspqueue_callback_t packet_callback,
                          dspqueue_callback_t error_callback, void *context, dspqueue_t *queue);

/* The DSP must close its end before the host does. A close waits for the callbacks to return. */
AEEResult dspqueue_close(dspqueue_t queue);

/* Where the ring is full or empty, a `_noblock` function returns AEE_EWOULDBLOCK. The others wait,
 * and return AEE_EEXPIRED at the timeout, or AEE_EINTERRUPTED if the session ends.
 */

AEEResult dspqueue_write(dspqueue_t queue, uint32_t flags, uint32_t buffer_count,
                         struct dspqueue_buffer *buffers, uint32_t message_size,
                         const uint8_t *message, uint32_t timeout_us);
AEEResult dspqueue_write_noblock(dspqueue_t queue, uint32_t flags, uint32_t buffer_count,
                                 struct dspqueue_buffer *buffers, uint32_t message_size,
                                 const uint8_t *message);

AEEResult dspqueue_read(dspqueue_t queue, uint32_t *flags, uint32_t most_buffers,
                        uint32_t *buffer_count, struct dspqueue_buffer *buffers,
                        uint32_t most_message_size, uint32_t *message_size, uint8_t *message,
                        uint32_t timeout_us);
AEEResult dspqueue_read_noblock(dspqueue_t queue, uint32_t *flags, uint32_t most_buffers,
                                uint32_t *buffer_count, struct dspqueue_buffer *buffers,
                                uint32_t most_message_size, uint32_t *message_size,
                                uint8_t *message);

/* Describe the next packet, and leave it in the ring. */
AEEResult dspqueue_peek(dspqueue_t queue, uint32_t *flags, uint32_t *buffer_count,
                        uint32_t *message_size, uint32_t timeout_us);
AEEResult dspqueue_peek_noblock(dspqueue_t queue, uint32_t *flags, uint32_t *buffer_count,
                                uint32_t *message_size);

/* Tell the reader that a packet will come in about `delay_us`. A read skips this packet. */
AEEResult dspqueue_write_early_wakeup_noblock(dspqueue_t queue, uint32_t delay_us,
                                              uint32_t packet_flags);

/* The read queue is the ring that the caller reads, and the write queue the one that it writes. */
enum dspqueue_stat {
    DSPQUEUE_STAT_READ_QUEUE_PACKETS = 1,
    DSPQUEUE_STAT_READ_QUEUE_BYTES,
    DSPQUEUE_STAT_WRITE_QUEUE_PACKETS,
    DSPQUEUE_STAT_WRITE_QUEUE_BYTES,
    DSPQUEUE_STAT_EARLY_WAKEUP_WAIT_TIME,
    DSPQUEUE_STAT_EARLY_WAKEUP_MISSES,
    DSPQUEUE_STAT_SIGNALING_PERF
};
#define DSPQUEUE_SIGNALING_PERF_REDUCED_SIGNALING 100
#define DSPQUEUE_SIGNALING_PERF_OPTIMIZED_SIGNALING 1000

AEEResult dspqueue_get_stat(dspqueue_t queue, enum dspqueue_stat stat, uint64_t *value);

/* htpsim does not model queues that span several domains. What follows is declared so that
 * programs build: a call returns AEE_EUNSUPPORTED, with an `unsupported-call` warning.
 */

typedef enum { DSPQUEUE_CREATE } dspqueue_request_req_id;

typedef struct dspqueue_create_req {
    uint64_t ctx;
    uint64_t flags;
    uint32_t req_queue_size;
    uint32_t resp_queue_size;
    uint32_t priority;
    dspqueue_callback_t packet_callback;
    dspqueue_callback_t error_callback;
    void *callback_context;
    dspqueue_t queue; /* Out. */
    uint64_t *ids;    /* Out, with room for `num_ids`. */
    uint32_t num_ids;
} dspqueue_create_req;

typedef struct dspqueue_request_payload {
    dspqueue_request_req_id id;
    __extension__ union {
        dspqueue_create_req create;
    };
} dspqueue_request_payload;

int dspqueue_request(dspqueue_request_payload *request);

#ifdef __cplusplus
}
#endif

#endif
