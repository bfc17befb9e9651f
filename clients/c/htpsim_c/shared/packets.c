/* Writing and reading a queue's packets, on the host and on the DSP. */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "AEEStdErr.h"
#include "queue.h"
#include "sites.h"
#include "text.h"

enum { MOST_BUFFERS = 64, MOST_MESSAGE_BYTES = 65536 };

/* A read's reply has this, then the buffers, then the message. */
struct packet_summary {
    uint32_t flags, buffer_count, message_bytes;
};

struct patience {
    bool blocking;
    uint32_t timeout_us;
    bool is_forbidden; /* The device must hear of the call, even if the ring is empty. */
};

#define NO_WAIT ((struct patience){.blocking = false})
#define UP_TO(us) ((struct patience){.blocking = true, .timeout_us = us})

/* The request's own fields each begin with a comma. */
static int attempt(dspqueue_t queue, struct queue_request request, bool blocking, bool waited,
                   struct frame *reply)
{
    char *fields = format("\"queue\":%" PRIu64 ",\"blocking\":%s,\"waited\":%s%s",
                          queue_id_of(queue), json_bool(blocking), json_bool(waited),
                          request.fields);
    request.fields = fields;
    frame_release(reply);
    int status = queue_ask(&request, reply);
    free(fields);
    return status;
}

/* Makes attempts on the ring that `writer` writes, until one need not wait or the time is up. */
static int complete(dspqueue_t queue, enum side writer, struct queue_request request,
                    struct patience patience, struct frame *reply)
{
    *reply = (struct frame){.fd = NO_FD};
    struct counters *counters = queue_enter(queue);
    if (!counters) {
        queue_leave(queue);
        return attempt(queue, request, patience.blocking, false, reply);
    }
    struct ring_counters *ring = &counters->rings[writer];
    int64_t deadline_us = patience.blocking ? queue_deadline_us(patience.timeout_us) : 0;
    int status;
    for (bool waited = false;; waited = true) {
        uint32_t changes = ring->changes;
        bool is_empty = writer != this_side && !ring->packets && !counters->error;
        status = is_empty && (waited || !patience.is_forbidden)
                     ? AEE_EWOULDBLOCK
                     : attempt(queue, request, patience.blocking, waited, reply);
        if (status != AEE_EWOULDBLOCK || !patience.blocking)
            break;
        enum wait_result result = queue_wait(queue, &ring->changes, changes, deadline_us);
        if (result != WAIT_CHANGED) {
            status = result == WAIT_EXPIRED ? AEE_EEXPIRED : AEE_EINTERRUPTED;
            break;
        }
    }
    queue_leave(queue);
    return status;
}

/* Returns the fields of a write, for the caller to free. */
static char *describe(uint32_t flags, uint32_t buffer_count, const struct dspqueue_buffer *buffers,
                      uint32_t message_bytes)
{
    char *json;
    size_t json_bytes;
    FILE *stream = or_die(open_memstream(&json, &json_bytes));
    fprintf(stream, ",\"flags\":%u,\"message_bytes\":%u,\"buffer_count\":%u,\"buffers\":[", flags,
            message_bytes, buffer_count);
    uint32_t readable = buffers && buffer_count <= MOST_BUFFERS ? buffer_count : 0;
    for (const struct dspqueue_buffer *each = buffers; readable--; each++) {
        fprintf(stream, "%s{\"fd\":%u,\"size\":%u,\"offset\":%u,\"flags\":%u}",
                each == buffers ? "" : ",", each->fd, each->size, each->offset, each->flags);
    }
    fputs("]", stream);
    return or_die(fclose(stream) == 0 ? json : NULL);
}

static int write_packet(dspqueue_t queue, uint32_t flags, uint32_t buffer_count,
                        const struct dspqueue_buffer *buffers, uint32_t message_bytes,
                        const void *message, struct patience patience, const void *site)
{
    char *fields = describe(flags, buffer_count, buffers, message_bytes);
    size_t sent_bytes = message && message_bytes <= MOST_MESSAGE_BYTES ? message_bytes : 0;
    struct queue_request request = {site, "write", fields, message, sent_bytes};
    struct frame reply;
    int status = complete(queue, this_side, request, patience, &reply);
    if (status == AEE_SUCCESS) {
        queue_adopt_buffers(reply.payload, buffer_count, DSPQUEUE_BUFFER_FLAG_FLUSH_SENDER,
                            DSPQUEUE_BUFFER_FLAG_INVALIDATE_SENDER);
    }
    frame_release(&reply);
    free(fields);
    return status;
}

/* Where a read or a peek puts its results. Any of the pointers may be NULL. */
struct reader {
    uint32_t *flags, *buffer_count, *message_bytes;
    uint32_t most_buffers, most_message_bytes;
    struct dspqueue_buffer *buffers;
    uint8_t *message;
};

static struct packet_summary give_summary(const struct reader *reader, const struct frame *reply)
{
    struct packet_summary summary;
    memcpy(&summary, reply->payload, sizeof summary);
    if (reader->flags)
        *reader->flags = summary.flags;
    if (reader->buffer_count)
        *reader->buffer_count = summary.buffer_count;
    if (reader->message_bytes)
        *reader->message_bytes = summary.message_bytes;
    return summary;
}

static void give_packet(const struct reader *reader, const struct frame *reply)
{
    struct packet_summary summary = give_summary(reader, reply);
    const char *rest = (const char *)reply->payload + sizeof summary;
    if (reader->buffers) {
        size_t size_bytes = summary.buffer_count * sizeof *reader->buffers;
        memcpy(reader->buffers, rest, size_bytes);
        rest += size_bytes;
        queue_adopt_buffers(reader->buffers, summary.buffer_count,
                            DSPQUEUE_BUFFER_FLAG_FLUSH_RECIPIENT,
                            DSPQUEUE_BUFFER_FLAG_INVALIDATE_RECIPIENT);
    }
    if (reader->message)
        memcpy(reader->message, rest, summary.message_bytes);
}

static int read_packet(dspqueue_t queue, struct reader reader, struct patience patience,
                       const void *site)
{
    bool has_callback = queue && queue->callbacks.on_packet;
    patience.is_forbidden = patience.blocking && has_callback;
    char *fields = format(",\"most_buffers\":%u,\"most_message_bytes\":%u,\"skips_buffers\":%s,"
                          "\"has_callback\":%s",
                          reader.most_buffers,
                          reader.message ? reader.most_message_bytes : MOST_MESSAGE_BYTES,
                          json_bool(!reader.buffers), json_bool(has_callback));
    struct queue_request request = {site, "read", fields, NULL, 0};
    struct frame reply;
    int status = complete(queue, !this_side, request, patience, &reply);
    if (status == AEE_SUCCESS)
        give_packet(&reader, &reply);
    frame_release(&reply);
    free(fields);
    return status;
}

static int peek_packet(dspqueue_t queue, struct reader reader, struct patience patience,
                       const void *site)
{
    struct queue_request request = {site, "peek", "", NULL, 0};
    struct frame reply;
    int status = complete(queue, !this_side, request, patience, &reply);
    if (status == AEE_SUCCESS)
        give_summary(&reader, &reply);
    frame_release(&reply);
    return status;
}

AEEResult dspqueue_write(dspqueue_t queue, uint32_t flags, uint32_t buffer_count,
                         struct dspqueue_buffer *buffers, uint32_t message_size,
                         const uint8_t *message, uint32_t timeout_us)
{
    return write_packet(queue, flags, buffer_count, buffers, message_size, message,
                        UP_TO(timeout_us), CALLER);
}

AEEResult dspqueue_write_noblock(dspqueue_t queue, uint32_t flags, uint32_t buffer_count,
                                 struct dspqueue_buffer *buffers, uint32_t message_size,
                                 const uint8_t *message)
{
    return write_packet(queue, flags, buffer_count, buffers, message_size, message, NO_WAIT,
                        CALLER);
}

AEEResult dspqueue_write_early_wakeup_noblock(dspqueue_t queue, uint32_t delay_us,
                                              uint32_t packet_flags)
{
    return write_packet(queue, packet_flags | DSPQUEUE_PACKET_FLAG_WAKEUP, 0, NULL,
                        delay_us ? sizeof delay_us : 0, &delay_us, NO_WAIT, CALLER);
}

AEEResult dspqueue_read(dspqueue_t queue, uint32_t *flags, uint32_t most_buffers,
                        uint32_t *buffer_count, struct dspqueue_buffer *buffers,
                        uint32_t most_message_size, uint32_t *message_size, uint8_t *message,
                        uint32_t timeout_us)
{
    struct reader reader = {flags,   buffer_count, message_size, most_buffers, most_message_size,
                            buffers, message};
    return read_packet(queue, reader, UP_TO(timeout_us), CALLER);
}

AEEResult dspqueue_read_noblock(dspqueue_t queue, uint32_t *flags, uint32_t most_buffers,
                                uint32_t *buffer_count, struct dspqueue_buffer *buffers,
                                uint32_t most_message_size, uint32_t *message_size,
                                uint8_t *message)
{
    struct reader reader = {flags,   buffer_count, message_size, most_buffers, most_message_size,
                            buffers, message};
    return read_packet(queue, reader, NO_WAIT, CALLER);
}

AEEResult dspqueue_peek(dspqueue_t queue, uint32_t *flags, uint32_t *buffer_count,
                        uint32_t *message_size, uint32_t timeout_us)
{
    struct reader reader = {
        .flags = flags, .buffer_count = buffer_count, .message_bytes = message_size};
    return peek_packet(queue, reader, UP_TO(timeout_us), CALLER);
}

AEEResult dspqueue_peek_noblock(dspqueue_t queue, uint32_t *flags, uint32_t *buffer_count,
                                uint32_t *message_size)
{
    struct reader reader = {
        .flags = flags, .buffer_count = buffer_count, .message_bytes = message_size};
    return peek_packet(queue, reader, NO_WAIT, CALLER);
}

AEEResult dspqueue_get_stat(dspqueue_t queue, enum dspqueue_stat stat, uint64_t *value)
{
    char *fields = format("\"queue\":%" PRIu64 ",\"stat\":%d", queue_id_of(queue), (int)stat);
    struct frame reply;
    int status = queue_ask(&(struct queue_request){CALLER, "get_stat", fields, NULL, 0}, &reply);
    if (status == AEE_SUCCESS)
        *value = (uint64_t)json_number(reply.header, "value");
    frame_release(&reply);
    free(fields);
    return status;
}
