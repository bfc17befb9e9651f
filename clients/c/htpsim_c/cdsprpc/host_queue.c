/* The host's end of a dspqueue. What both ends have in common is in shared/. */

#include <stdlib.h>

#include "AEEStdErr.h"
#include "call.h"
#include "queue.h"
#include "text.h"

const enum side this_side = SIDE_HOST;

int queue_ask(const struct queue_request *request, struct frame *reply)
{
    char *name = format("dspqueue_%s", request->name);
    struct call call = call_begin(request->site);
    call.request.payload = (void *)request->payload;
    call.request.payload_bytes = request->payload_bytes;
    int status = call_ask(&call, name, "%s", request->fields);
    *reply = call.reply;
    call.reply = (struct frame){.fd = NO_FD};
    call_end(&call);
    free(name);
    return status;
}

bool queue_device_is_gone(void)
{
    return call_device_is_gone();
}

/* The device knows the host's addresses, and models the CPU's cache itself. */
void queue_adopt_buffers(struct dspqueue_buffer *buffers, uint32_t count, uint32_t flush,
                         uint32_t invalidate)
{
    (void)buffers, (void)count, (void)flush, (void)invalidate;
}

AEEResult dspqueue_create(int domain, uint32_t flags, uint32_t request_ring_size,
                          uint32_t response_ring_size, dspqueue_callback_t packet_callback,
                          dspqueue_callback_t error_callback, void *context, dspqueue_t *queue)
{
    char *fields = format("\"domain\":%d,\"last_domain\":%d,\"flags\":%u,\"request_bytes\":%u,"
                          "\"response_bytes\":%u,\"has_result\":%s",
                          domain, last_domain, flags, request_ring_size, response_ring_size,
                          json_bool(queue));
    struct frame reply;
    int status = queue_ask(&(struct queue_request){CALLER, "create", fields, NULL, 0}, &reply);
    if (status == AEE_SUCCESS)
        queue_open(queue, &reply, (struct callbacks){packet_callback, error_callback, context});
    else if (queue)
        *queue = NULL;
    frame_release(&reply);
    free(fields);
    return status;
}

AEEResult dspqueue_export(dspqueue_t queue, uint64_t *queue_id)
{
    char *fields = format(WORD("queue"), queue_id_of(queue));
    struct frame reply;
    int status = queue_ask(&(struct queue_request){CALLER, "export", fields, NULL, 0}, &reply);
    if (status == AEE_SUCCESS)
        *queue_id = queue->id;
    frame_release(&reply);
    free(fields);
    return status;
}
