/* The life of one end of a queue: opening it, waiting on it, its callbacks, and closing it. */

#include "queue.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "AEEStdErr.h"
#include "sites.h"
#include "text.h"

enum { FUTEX_WAIT = 0 };
enum { US_PER_S = 1000000, NS_PER_US = 1000 };
enum { LONGEST_SLEEP_US = 500000 }; /* A device that is killed wakes nobody. */

static int64_t now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * US_PER_S + now.tv_nsec / NS_PER_US;
}

int64_t queue_deadline_us(uint32_t timeout_us)
{
    return timeout_us == DSPQUEUE_TIMEOUT_NONE ? INT64_MAX : now_us() + timeout_us;
}

static bool is_cancelled(dspqueue_t queue)
{
    pthread_mutex_lock(&queue->lock);
    bool cancelled = queue->cancelled;
    pthread_mutex_unlock(&queue->lock);
    return cancelled;
}

enum wait_result queue_wait(dspqueue_t queue, _Atomic uint32_t *futex, uint32_t seen,
                            int64_t deadline_us)
{
    while (!is_cancelled(queue)) {
        if (*futex != seen)
            return is_cancelled(queue) ? WAIT_INTERRUPTED : WAIT_CHANGED;
        int64_t left_us = deadline_us - now_us();
        if (left_us > 0) {
            /* The system call's seconds are a `long`, even where libc's have 64 bits. */
            long sleep_us = left_us < LONGEST_SLEEP_US ? (long)left_us : LONGEST_SLEEP_US;
            long seconds_and_ns[] = {0, sleep_us * NS_PER_US};
            syscall(SYS_futex, futex, FUTEX_WAIT, seen, seconds_and_ns);
        }
        if (*futex == seen && queue_device_is_gone())
            break;
        if (left_us <= 0)
            return WAIT_EXPIRED;
    }
    return WAIT_INTERRUPTED;
}

struct counters *queue_enter(dspqueue_t queue)
{
    if (!queue)
        return NULL;
    pthread_mutex_lock(&queue->lock);
    queue->users++;
    struct counters *counters = queue->closed ? NULL : queue->counters;
    pthread_mutex_unlock(&queue->lock);
    return counters;
}

void queue_leave(dspqueue_t queue)
{
    if (!queue)
        return;
    pthread_mutex_lock(&queue->lock);
    if (--queue->users == 0 && queue->closed && queue->counters) {
        munmap(queue->counters, sizeof *queue->counters);
        queue->counters = NULL;
    }
    pthread_mutex_unlock(&queue->lock);
}

/* The queue whose callback this thread runs, if any. */
static _Thread_local dspqueue_t calling_back;

/* A close waits for both of these threads, so the counters outlive them. As in the real library,
 * one callback may stand for several packets.
 */
static void *announce_packets(void *argument)
{
    dspqueue_t queue = calling_back = argument;
    struct ring_counters *ring = &queue->counters->rings[!this_side];
    uint32_t announced = 0, changes;
    bool has_ended;
    do {
        changes = ring->changes;
        has_ended = queue->counters->error;
        uint32_t written = ring->written;
        if (written != announced)
            queue->callbacks.on_packet(queue, AEE_SUCCESS, queue->callbacks.context);
        announced = written;
    } while (!has_ended && queue_wait(queue, &ring->changes, changes, INT64_MAX) == WAIT_CHANGED);
    return NULL;
}

/* The real library also gives AEE_ECONNRESET when the DSP just stops answering. */
static void *announce_error(void *argument)
{
    dspqueue_t queue = calling_back = argument;
    struct counters *counters = queue->counters;
    uint32_t cancels;
    do
        cancels = counters->cancels;
    while (!counters->error &&
           queue_wait(queue, &counters->cancels, cancels, INT64_MAX) == WAIT_CHANGED);
    int error = counters->error ? counters->error : AEE_ECONNRESET;
    if (!is_cancelled(queue))
        queue->callbacks.on_error(queue, error, queue->callbacks.context);
    return NULL;
}

/* The thread takes none of the program's signals, but a crash in a callback is still handled. */
static void start_thread(dspqueue_t queue, pthread_t *thread, void *(*run)(void *))
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
    for (size_t index = 0; index < sizeof crashes / sizeof *crashes; index++)
        sigdelset(&blocked, crashes[index]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int error = pthread_create(thread, NULL, run, queue);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    or_die(error ? NULL : queue);
}

void queue_open(dspqueue_t *result, const struct frame *reply, struct callbacks callbacks)
{
    void *page = mmap(NULL, sizeof(struct counters), PROT_READ, MAP_SHARED, reply->fd, 0);
    dspqueue_t queue = *result = or_die(malloc(sizeof *queue));
    *queue = (struct dspqueue){
        .id = (uint64_t)json_number(reply->header, "value"),
        .callbacks = callbacks,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .counters = or_die(page == MAP_FAILED ? NULL : page),
    };
    pthread_mutex_lock(&queue->lock); /* A close must not find a thread missing. */
    if (callbacks.on_packet)
        start_thread(queue, &queue->packet_thread, announce_packets);
    if (callbacks.on_error)
        start_thread(queue, &queue->error_thread, announce_error);
    pthread_mutex_unlock(&queue->lock);
}

static int ask_to_close(dspqueue_t queue, bool only_cancels, const void *site)
{
    char *fields = format("\"queue\":%" PRIu64 ",\"from_callback\":%s,\"only_cancels\":%s",
                          queue_id_of(queue), json_bool(queue && queue == calling_back),
                          json_bool(only_cancels));
    struct frame reply;
    int status = queue_ask(&(struct queue_request){site, "close", fields, NULL, 0}, &reply);
    frame_release(&reply);
    free(fields);
    return status;
}

/* The queue stays open meanwhile, because a callback that is under way may still use it. */
static int finish_callbacks(dspqueue_t queue, const void *site)
{
    struct callbacks callbacks = queue->callbacks;
    pthread_mutex_lock(&queue->lock);
    bool has_threads = (callbacks.on_packet || callbacks.on_error) && !queue->cancelled;
    int status = has_threads ? ask_to_close(queue, true, site) : AEE_SUCCESS;
    bool cancels = has_threads && status == AEE_SUCCESS;
    queue->cancelled |= cancels;
    pthread_mutex_unlock(&queue->lock);
    if (cancels && callbacks.on_packet)
        pthread_join(queue->packet_thread, NULL);
    if (cancels && callbacks.on_error)
        pthread_join(queue->error_thread, NULL);
    return status;
}

AEEResult dspqueue_close(dspqueue_t queue)
{
    if (!queue)
        return ask_to_close(NULL, false, CALLER);
    queue_enter(queue);
    int status = finish_callbacks(queue, CALLER);
    if (status == AEE_SUCCESS) {
        pthread_mutex_lock(&queue->lock);
        status = ask_to_close(queue, false, CALLER);
        if (status == AEE_SUCCESS)
            queue->closed = queue->cancelled = true;
        pthread_mutex_unlock(&queue->lock);
    }
    queue_leave(queue);
    return status;
}
