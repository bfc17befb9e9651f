/* The DSP's end of a dspqueue. What both ends have in common is in shared/. */

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "AEEStdErr.h"
#include "dsp/runtime/access.h"
#include "dsp/runtime/channel.h"
#include "dsp/runtime/regions.h"
#include "dsp/services/cache.h"
#include "dsp/services/dma.h"
#include "shared/queue.h"

const enum side this_side = SIDE_DSP;

int queue_ask(const struct queue_request *request, struct frame *reply)
{
    /* A response may be the last that the device hears of the work behind it. */
    if (strcmp(request->name, "write") == 0)
        dma_report_totals();
    char *name = format("dsp_queue_%s", request->name);
    *reply = channel_ask_with(request->site, request->payload, request->payload_bytes, name, "%s",
                              request->fields);
    free(name);
    return (int)json_number(reply->header, "status");
}

/* The process ends by itself when its channel closes. */
bool queue_device_is_gone(void)
{
    return false;
}

/* The device gives each buffer's region in place of its address, or 0 if it has none here. */
void queue_adopt_buffers(struct dspqueue_buffer *buffers, uint32_t count, uint32_t flush,
                         uint32_t invalidate)
{
    for (struct dspqueue_buffer *buffer = buffers; count--; buffer++) {
        char *start = buffer->address ? regions_address((uint32_t)buffer->address) : NULL;
        buffer->address = start ? (uintptr_t)(start + buffer->offset) : 0;
        if (start && buffer->flags & flush)
            cache_flush((uintptr_t)buffer->ptr, buffer->size);
        if (start && buffer->flags & invalidate)
            cache_invalidate((uintptr_t)buffer->ptr, buffer->size);
    }
}

AEEResult dspqueue_import(uint64_t queue_id, dspqueue_callback_t packet_callback,
                          dspqueue_callback_t error_callback, void *context, dspqueue_t *queue)
{
    struct frame reply = channel_ask(CALLER, "dsp_queue_import",
                                     "\"queue\":%" PRIu64 ",\"has_result\":%s", queue_id,
                                     json_bool(queue));
    int status = (int)json_number(reply.header, "status");
    if (status == AEE_SUCCESS)
        queue_open(queue, &reply, (struct callbacks){packet_callback, error_callback, context});
    frame_release(&reply);
    return status;
}
