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

static bool is_closed(dspqueue_t queue)
{
    pthread_mutex_lock(&queue->lock);
    bool closed = queue->closed;
    pthread_mutex_unlock(&queue->lock);
    return closed;
}

enum wait_result queue_wait(dspqueue_t queue, struct ring_counters *ring, uint32_t seen,
                            int64_t deadline_us)
{
    while (!is_closed(queue)) {
        if (ring->changes != seen)
            return is_closed(queue) ? WAIT_INTERRUPTED : WAIT_CHANGED;
        int64_t left_us = deadline_us - now_us();
        if (left_us > 0) {
            /* The system call's seconds are a `long`, even where libc's have 64 bits. */
            long sleep_us = left_us < LONGEST_SLEEP_US ? (long)left_us : LONGEST_SLEEP_US;
            long seconds_and_ns[] = {0, sleep_us * NS_PER_US};
            syscall(SYS_futex, &ring->changes, FUTEX_WAIT, seen, seconds_and_ns);
        }
        if (ring->changes == seen && queue_device_is_gone())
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

/* As in the real library, one callback may stand for several packets. */
static void run_callbacks_until_end(dspqueue_t queue, struct counters *counters)
{
    struct callbacks callbacks = queue->callbacks;
    struct ring_counters *ring = &counters->rings[!this_side];
    uint32_t announced = 0, changes;
    do {
        changes = ring->changes;
        uint32_t written = ring->written;
        if (written != announced && callbacks.on_packet)
            callbacks.on_packet(queue, AEE_SUCCESS, callbacks.context);
        announced = written;
        if (counters->error) {
            if (callbacks.on_error && !is_closed(queue))
                callbacks.on_error(queue, counters->error, callbacks.context);
            return;
        }
    } while (queue_wait(queue, ring, changes, INT64_MAX) == WAIT_CHANGED);
}

static void *run_callbacks(void *queue)
{
    struct counters *counters = queue_enter(queue);
    if (counters)
        run_callbacks_until_end(queue, counters);
    queue_leave(queue);
    return NULL;
}

static bool has_callbacks(dspqueue_t queue)
{
    return queue->callbacks.on_packet || queue->callbacks.on_error;
}

/* The thread takes none of the program's signals, but a crash in a callback is still handled. */
static void start_callbacks(dspqueue_t queue)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
    for (size_t index = 0; index < sizeof crashes / sizeof *crashes; index++)
        sigdelset(&blocked, crashes[index]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    pthread_mutex_lock(&queue->lock);
    int error = pthread_create(&queue->callback_thread, NULL, run_callbacks, queue);
    pthread_mutex_unlock(&queue->lock);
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
    if (has_callbacks(queue))
        start_callbacks(queue);
}

static int ask_to_close(uint64_t id, bool from_callback, const void *site)
{
    char *fields =
        format("\"queue\":%" PRIu64 ",\"from_callback\":%s", id, from_callback ? "true" : "false");
    struct frame reply;
    int status = queue_ask(&(struct queue_request){site, "close", fields, NULL, 0}, &reply);
    frame_release(&reply);
    free(fields);
    return status;
}

AEEResult dspqueue_close(dspqueue_t queue)
{
    if (!queue)
        return ask_to_close(0, false, CALLER);
    queue_enter(queue);
    pthread_mutex_lock(&queue->lock);
    bool has_thread = has_callbacks(queue) && !queue->closed;
    bool from_callback = has_thread && pthread_equal(queue->callback_thread, pthread_self());
    int status = ask_to_close(queue->id, from_callback, CALLER);
    queue->closed |= status == AEE_SUCCESS;
    pthread_mutex_unlock(&queue->lock);
    if (status == AEE_SUCCESS && has_thread)
        pthread_join(queue->callback_thread, NULL);
    queue_leave(queue);
    return status;
}
