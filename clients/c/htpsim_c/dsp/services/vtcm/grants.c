/* Acquiring and releasing VTCM. The device decides who gets it, and this file does the waiting. */

#include <HAP_compute_res.h>
#include <HAP_vtcm_mgr.h>
#include <qurt_thread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "dsp/runtime/access.h"
#include "dsp/runtime/channel.h"
#include "dsp/runtime/regions.h"
#include "dsp/services/chip.h"
#include "dsp/services/dma.h"
#include "dsp/services/timers.h"
#include "dsp/services/vtcm/contexts.h"
#include "dsp/services/vtcm/junk.h"

enum {
    FIRST_WITH_HMX = 68,
    FIRST_HMX_ONLY_ID = 1 << 30, /* The device numbers the contexts that have VTCM, from 1. */
    /* A holder runs far slower here than on a device, so a wait outlasts its timeout by this much:
     * a little at first, and a lot once the holder has been asked to release.
     */
    SLACK_US = 250000,
    SLACK_AFTER_ASKING_US = 10000000,
};

/* Repeats a request until the device grants it, or refuses it when its time is up. */
static struct frame ask_until_granted(const void *site, const char *name, const char *fields,
                                      unsigned timeout_us)
{
    int priority = qurt_thread_get_priority(qurt_thread_get_id());
    int64_t deadline_us = timers_now_ns() / 1000 + timeout_us, slack_us = SLACK_US;
    for (bool is_last = timeout_us == 0;;) {
        uint32_t event_count = channel_event_count();
        struct frame reply = channel_ask(
            site, name, "%s,\"priority\":%d,\"timeout_us\":%u,\"thread\":%u,\"is_last\":%s", fields,
            priority, timeout_us, qurt_thread_get_id(), json_bool(is_last));
        if (!json_number(reply.header, "must_wait"))
            return reply;
        if (json_number(reply.header, "holders_asked"))
            slack_us = SLACK_AFTER_ASKING_US;
        frame_release(&reply);
        int64_t left_us = deadline_us + slack_us - timers_now_ns() / 1000;
        is_last = left_us <= 0 || !channel_await_event(event_count, left_us);
    }
}

static void fill_with_junk(const struct context *context, const struct frame *grant)
{
    junk_fill(context->vtcm, context->vtcm_bytes, json_number(grant->header, "junk_seed"));
}

/* Sets the context's id and its VTCM, or leaves the id 0. */
static void acquire_vtcm(struct context *context, const compute_res_attr_t *attr,
                         unsigned timeout_us, const void *site)
{
    if (attr->release_callback)
        contexts_start_callbacks();
    char *fields = format("\"size\":%u,\"min_size\":%u,\"cached\":%s,\"has_callback\":%s",
                          attr->size_bytes, attr->min_size_bytes, json_bool(attr->cached),
                          json_bool(attr->release_callback));
    struct frame grant = ask_until_granted(site, "dsp_acquire_vtcm", fields, timeout_us);
    free(fields);
    if ((context->id = json_number(grant.header, "context"))) {
        context->vtcm = regions_address(json_number(grant.header, "region"));
        context->vtcm_bytes = json_number(grant.header, "size");
        if (!context->vtcm)
            channel_crash(site, "htpsim's DSP process has no addresses left for its VTCM");
        if (context->is_held)
            fill_with_junk(context, &grant);
    }
    frame_release(&grant);
}

static unsigned acquire(compute_res_attr_t *attr, unsigned timeout_us, const void *site)
{
    static atomic_uint next_hmx_only_id = FIRST_HMX_ONLY_ID;
    struct context context = {.has_hmx = attr->hmx,
                              .is_held = !attr->cached,
                              .release_callback = attr->release_callback,
                              .callback_state = attr->callback_state};
    if (attr->hmx && chip()->architecture < FIRST_WITH_HMX)
        return 0;
    if (attr->size_bytes > 0)
        acquire_vtcm(&context, attr, timeout_us, site);
    else if (attr->hmx)
        context.id = next_hmx_only_id++;
    if (context.id)
        contexts_add(context);
    attr->granted = context.vtcm;
    attr->granted_bytes = context.vtcm_bytes;
    return context.id;
}

/* Ends all use of a context's resources, before the device is told that they are free. */
static void stop_using(const struct context *context, const void *site)
{
    HAP_compute_res_hmx_unlock(context->id);
    contexts_set_held(context->id, false);
    if (context->vtcm) {
        dma_finish_copies_in(context->vtcm, context->vtcm_bytes, "release", site);
        dma_report_totals();
        junk_forget((uintptr_t)context->vtcm, context->vtcm_bytes);
    }
}

static bool is_hmx_only(const struct context *context)
{
    return context->id && !context->vtcm;
}

static int release(unsigned id, const void *site)
{
    struct context context = contexts_find(id);
    stop_using(&context, site);
    int status = AEE_SUCCESS;
    if (!is_hmx_only(&context))
        status = channel_tell(site, "dsp_release_vtcm", "\"context\":%u", id);
    contexts_remove(id);
    return status;
}

unsigned int HAP_compute_res_acquire(compute_res_attr_t *attr, unsigned int timeout_us)
{
    return acquire(attr, timeout_us, CALLER);
}

int HAP_compute_res_release(unsigned int id)
{
    return release(id, CALLER);
}

int HAP_compute_res_acquire_cached(unsigned int id, unsigned int timeout_us)
{
    struct context context = contexts_find(id);
    int status = AEE_SUCCESS;
    if (!is_hmx_only(&context) && !context.is_held) {
        char *fields = format("\"context\":%u", id);
        struct frame grant = ask_until_granted(CALLER, "dsp_acquire_cached", fields, timeout_us);
        free(fields);
        status = json_number(grant.header, "status");
        if (status == AEE_SUCCESS)
            fill_with_junk(&context, &grant);
        frame_release(&grant);
    }
    if (status == AEE_SUCCESS)
        contexts_set_held(id, true);
    return status;
}

int HAP_compute_res_release_cached(unsigned int id)
{
    struct context context = contexts_find(id);
    stop_using(&context, CALLER);
    if (is_hmx_only(&context))
        return AEE_SUCCESS;
    int status = channel_tell(CALLER, "dsp_release_cached", "\"context\":%u", id);
    contexts_forget_request(id);
    return status;
}

int HAP_compute_res_update_priority(unsigned int id, unsigned short priority)
{
    struct context context = contexts_find(id);
    if (priority < 1 || priority > QURT_THREAD_ATTR_PRIORITY_DEFAULT)
        return AEE_EBADPARM;
    if (is_hmx_only(&context))
        return AEE_SUCCESS;
    return channel_tell(CALLER, "dsp_set_vtcm_priority", "\"context\":%u,\"priority\":%u", id,
                        priority);
}

static void *request(unsigned size_bytes, unsigned timeout_us, const void *site)
{
    compute_res_attr_t attr = {.size_bytes = size_bytes, .min_size_bytes = size_bytes};
    acquire(&attr, timeout_us, site);
    return attr.granted;
}

void *HAP_request_VTCM(unsigned int size_bytes, unsigned int single_page)
{
    (void)single_page;
    return request(size_bytes, 0, CALLER);
}

void *HAP_request_async_VTCM(unsigned int size_bytes, unsigned int single_page,
                             unsigned int timeout_us)
{
    (void)single_page;
    return request(size_bytes, timeout_us, CALLER);
}

int HAP_release_VTCM(void *address)
{
    unsigned id = contexts_find_by_address(address).id;
    if (id)
        return release(id, CALLER) == AEE_SUCCESS ? 0 : -1;
    struct place place = regions_locate((uintptr_t)address);
    if (address)
        channel_tell(CALLER, "dsp_release_vtcm_at", PLACE("place"), AS_PLACE(place));
    return -1;
}
