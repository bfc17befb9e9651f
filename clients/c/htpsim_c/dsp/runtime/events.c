/* Reads the device's events on a thread of their own, and wakes whoever waits for one. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "dsp/runtime/channel.h"
#include "dsp/runtime/connections.h"
#include "dsp/runtime/threads.h"

struct listener {
    const char *name;
    event_handler *handler;
    struct listener *next;
};

static int connection = NO_FD;
static struct listener *_Atomic listeners;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t handled;
static _Atomic uint32_t handled_count;

static event_handler *handler_of(const char *name)
{
    for (struct listener *each = listeners; each; each = each->next) {
        if (strcmp(each->name, name) == 0)
            return each->handler;
    }
    return NULL;
}

void channel_on_event(const char *name, event_handler *handler)
{
    pthread_mutex_lock(&lock);
    if (handler_of(name) != handler) {
        struct listener *added = or_die(malloc(sizeof *added));
        *added = (struct listener){name, handler, listeners};
        listeners = added;
    }
    pthread_mutex_unlock(&lock);
}

static void *read_events(void *unused)
{
    (void)unused;
    struct frame event;
    while (frame_receive(connection, &event)) {
        char *name = json_raw_string(event.header, "event");
        event_handler *handler = handler_of(name);
        if (handler) /* An event with no handler only wakes the threads that wait for one. */
            handler(&event);
        free(name);
        frame_release(&event);
        pthread_mutex_lock(&lock);
        handled_count++;
        pthread_mutex_unlock(&lock);
        pthread_cond_broadcast(&handled);
    }
    _exit(EXIT_FAILURE); /* The device has gone. */
}

void events_use(int given)
{
    connection = given;
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&handled, &attributes);
    pthread_condattr_destroy(&attributes);
}

static void start_reading(void)
{
    threads_start(read_events, NULL);
}

void events_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_reading);
}

void events_await(uint32_t count)
{
    /* The difference has the right sign even after the counts have wrapped round. */
    for (uint32_t now = handled_count; (int32_t)(now - count) < 0; now = handled_count)
        channel_await_event(now, -1);
}

uint32_t channel_event_count(void)
{
    return handled_count;
}

static struct timespec moment_after(int64_t delay_us)
{
    struct timespec moment;
    clock_gettime(CLOCK_MONOTONIC, &moment);
    int64_t nanoseconds = moment.tv_nsec + delay_us % 1000000 * 1000;
    moment.tv_sec += delay_us / 1000000 + nanoseconds / 1000000000;
    moment.tv_nsec = (long)(nanoseconds % 1000000000);
    return moment;
}

bool channel_await_event(uint32_t count, int64_t timeout_us)
{
    struct timespec deadline = moment_after(timeout_us < 0 ? 0 : timeout_us);
    int error = 0;
    pthread_mutex_lock(&lock);
    while (handled_count == count && error != ETIMEDOUT) {
        error = timeout_us < 0 ? pthread_cond_wait(&handled, &lock)
                               : pthread_cond_timedwait(&handled, &lock, &deadline);
    }
    pthread_mutex_unlock(&lock);
    return handled_count != count;
}
