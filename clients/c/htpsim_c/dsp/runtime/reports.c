/* Reports each mistake once in a call from the host, since a loop may make it a million times. */
#include <pthread.h>
#include <stdatomic.h>

#include "dsp/runtime/channel.h"
#include "dsp/runtime/connections.h"
#include "dsp/runtime/threads.h"

enum { SLOTS = 4096, MOST_PROBES = 16 };

struct verdict {
    const void *site;
    const char *name;
    uint64_t host_call; /* Calls may overlap, and each must learn of its own mistakes. */
    bool allowed;
    _Atomic uint32_t era; /* It is written last. The slot is free unless this is the present one. */
};

static struct verdict verdicts[SLOTS];
static _Atomic uint32_t present_era = 1;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* For writing. */

void reports_forget(void)
{
    present_era++;
}

static bool is_about(const struct verdict *slot, const void *site, const char *name)
{
    return slot->site == site && slot->name == name && slot->host_call == thread_host_call;
}

/* Returns the slot that has this mistake, or else a free one, or else one to take over. */
static struct verdict *slot_for(const void *site, const char *name, uint32_t era)
{
    struct verdict *slot = NULL;
    for (uintptr_t probe = 0; probe < MOST_PROBES; probe++) {
        slot = &verdicts[((uintptr_t)site + probe) % SLOTS];
        if (slot->era != era || is_about(slot, site, name))
            break;
    }
    return slot;
}

static const struct verdict *earlier_verdict(const void *site, const char *name, uint32_t era)
{
    const struct verdict *slot = slot_for(site, name, era);
    return slot->era == era && is_about(slot, site, name) ? slot : NULL;
}

bool channel_report(const void *site, const char *name, const char *fields, ...)
{
    uint32_t era = present_era;
    const struct verdict *earlier = earlier_verdict(site, name, era);
    if (earlier || !requests_have_device())
        return !earlier || earlier->allowed;

    pthread_mutex_lock(&lock);
    if (!(earlier = earlier_verdict(site, name, era))) { /* Another thread may have been first. */
        va_list values;
        va_start(values, fields);
        struct frame reply = requests_ask(site, NULL, 0, name, fields, values);
        va_end(values);
        struct verdict *slot = slot_for(site, name, era);
        slot->site = site;
        slot->name = name;
        slot->host_call = thread_host_call;
        slot->allowed = !json_number(reply.header, "refused");
        slot->era = era;
        earlier = slot;
        frame_release(&reply);
    }
    bool allowed = earlier->allowed;
    pthread_mutex_unlock(&lock);
    return allowed;
}
