#include "dsp/services/vtcm/contexts.h"

#include <pthread.h>
#include <qurt_thread.h>
#include <stdlib.h>

#include "dsp/runtime/channel.h"

enum { CALLBACK_STACK_BYTES = 16 << 10 };

struct entry {
    struct context context;
    struct entry *next;
};

/* The device has asked for a context's VTCM. That may come before the context has been added. */
struct request {
    unsigned id;
    struct request *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Of both lists. */
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct entry *entries;
static struct request *requests;

/* Returns the link that points to a context, or to NULL if there is none. */
static struct entry **link_to(unsigned id)
{
    struct entry **link = &entries;
    while (*link && (*link)->context.id != id)
        link = &(*link)->next;
    return link;
}

static struct request **link_to_request(unsigned id)
{
    struct request **link = &requests;
    while (*link && (*link)->id != id)
        link = &(*link)->next;
    return link;
}

/* Forgets the request for a context, and returns whether there was one. */
static bool take_request(unsigned id)
{
    struct request **link = link_to_request(id), *request = *link;
    if (!request)
        return false;
    *link = request->next;
    free(request);
    return true;
}

void contexts_add(struct context context)
{
    struct entry *entry = or_die(malloc(sizeof *entry));
    pthread_mutex_lock(&lock);
    *entry = (struct entry){context, entries};
    entries = entry;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
}

void contexts_remove(unsigned id)
{
    pthread_mutex_lock(&lock);
    struct entry **link = link_to(id), *entry = *link;
    if (entry)
        *link = entry->next;
    free(entry);
    take_request(id);
    pthread_mutex_unlock(&lock);
}

void contexts_set_held(unsigned id, bool is_held)
{
    pthread_mutex_lock(&lock);
    struct entry *entry = *link_to(id);
    if (entry)
        entry->context.is_held = is_held;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
}

void contexts_forget_request(unsigned id)
{
    pthread_mutex_lock(&lock);
    take_request(id);
    pthread_mutex_unlock(&lock);
}

struct context contexts_find(unsigned id)
{
    pthread_mutex_lock(&lock);
    struct entry *entry = *link_to(id);
    struct context context = entry ? entry->context : (struct context){0};
    pthread_mutex_unlock(&lock);
    return context;
}

struct context contexts_find_by_address(const void *vtcm)
{
    struct context context = {0};
    pthread_mutex_lock(&lock);
    for (struct entry *entry = entries; entry; entry = entry->next)
        if (vtcm && entry->context.vtcm == vtcm)
            context = entry->context;
    pthread_mutex_unlock(&lock);
    return context;
}

static void note_request(struct frame *event)
{
    unsigned id = json_number(event->header, "context");
    pthread_mutex_lock(&lock);
    struct request **link = link_to_request(id);
    if (!*link) {
        *link = or_die(malloc(sizeof **link));
        **link = (struct request){id, NULL};
    }
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
}

static struct context await_wanted_context(void)
{
    pthread_mutex_lock(&lock);
    for (;;) {
        for (struct entry *entry = entries; entry; entry = entry->next) {
            struct context context = entry->context;
            if (context.is_held && take_request(context.id)) {
                pthread_mutex_unlock(&lock);
                return context;
            }
        }
        pthread_cond_wait(&changed, &lock);
    }
}

static void run_callbacks(void *unused)
{
    (void)unused;
    for (;;) {
        struct context context = await_wanted_context();
        context.release_callback(context.id, context.callback_state);
    }
}

static void start_callback_thread(void)
{
    static char stack[CALLBACK_STACK_BYTES];
    qurt_thread_attr_t attr;
    qurt_thread_t thread;
    qurt_thread_attr_init(&attr);
    qurt_thread_attr_set_name(&attr, "vtcm-callbacks");
    qurt_thread_attr_set_stack_addr(&attr, stack);
    qurt_thread_attr_set_stack_size(&attr, sizeof stack);
    if (qurt_thread_create(&thread, &attr, run_callbacks, NULL) != QURT_EOK)
        channel_crash(NULL, "htpsim cannot start a thread for its release callback");
    channel_on_event("release_vtcm", note_request);
}

void contexts_start_callbacks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_callback_thread);
}
