#include "dsp/runtime/host_calls.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "dsp/runtime/channel.h"
#include "dsp/runtime/connections.h"
#include "dsp/runtime/regions.h"
#include "dsp/runtime/threads.h"

enum { MOST_ARGUMENTS = 2 * 255 + 2 * 15, MOST_HOOKS = 8 };
enum host_method { INVOKE, OPEN, CLOSE, NO_METHOD };

/* A buffer, or a dma handle, which has its fd in place of a region. */
struct host_argument {
    uint32_t region, offset, size_bytes;
};

/* The payload of a call's frame, whose header is the URI for `OPEN`. */
struct host_request {
    uint64_t handle, host_call;
    uint32_t events_before, method, scalars;
    uint32_t unloads; /* The skel's destructors run after the method. */
    struct host_argument arguments[];
};

struct host_reply {
    uint64_t handle;
    int32_t status, unused;
};

/* A call whose method has returned. */
struct returned {
    int connection;
    struct host_reply reply;
};

static skel_entry *skel;
static _Thread_local const struct returned *unloading_call;
static sem_t allowed;
static void (*hooks[MOST_HOOKS])(void);
static _Atomic int hook_count, running_count;

int channel_running_calls(void)
{
    return running_count;
}

void channel_before_return(void (*hook)(void))
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    int index = 0;
    while (index < hook_count && hooks[index] != hook)
        index++;
    if (index == MOST_HOOKS)
        abort();
    hooks[index] = hook;
    hook_count += index == hook_count;
    pthread_mutex_unlock(&lock);
}

/* `open` and `close` take their arguments as qaic's skeletons expect them. */
static int open_handle(char *uri, remote_handle64 *handle)
{
    uint32_t uri_bytes = strlen(uri) + 1;
    remote_arg arguments[3] = {{.buf = {&uri_bytes, sizeof uri_bytes}}, {.buf = {uri, uri_bytes}}};
    int status = skel(0, REMOTE_SCALARS_MAKEX(0, 0, 2, 0, 0, 1), arguments);
    *handle = arguments[2].h64;
    return status;
}

static int close_handle(remote_handle64 handle)
{
    return skel(handle, REMOTE_SCALARS_MAKEX(0, 1, 0, 0, 1, 0), &(remote_arg){.h64 = handle});
}

static int invoke(const struct host_request *request)
{
    uint32_t scalars = request->scalars;
    uint32_t buffers = REMOTE_SCALARS_INBUFS(scalars) + REMOTE_SCALARS_OUTBUFS(scalars);
    remote_arg arguments[MOST_ARGUMENTS];
    for (uint32_t index = 0; index < REMOTE_SCALARS_LENGTH(scalars); index++) {
        struct host_argument given = request->arguments[index];
        if (index >= buffers) {
            arguments[index].dma = (remote_dma_handle){(int32_t)given.region, given.offset};
            continue;
        }
        char *start = given.region ? regions_address(given.region) : NULL;
        if (given.region && !start) {
            struct place place = {.region = given.region};
            return channel_tell(NULL, "dsp_no_room_for_argument", PLACE("place"), AS_PLACE(place));
        }
        arguments[index].buf = (remote_buf){start + given.offset, given.size_bytes};
    }
    return skel(request->handle, scalars, arguments);
}

static struct host_reply run(const struct frame *frame)
{
    const struct host_request *request = frame->payload;
    struct host_reply reply = {0};
    events_await(request->events_before);
    reports_forget();
    thread_host_call = request->host_call;
    running_count++;
    if (request->method == OPEN)
        reply.status = open_handle(frame->header, &reply.handle);
    else if (request->method == CLOSE)
        reply.status = close_handle(request->handle);
    else if (request->method == INVOKE)
        reply.status = invoke(request);
    return reply;
}

static void finish(const struct returned *call)
{
    for (int index = 0; index < hook_count; index++)
        hooks[index]();
    running_count--;
    thread_host_call = 0;
    fflush(NULL); /* The process will be killed, with its files still open. */
    send(call->connection, &call->reply, sizeof call->reply, MSG_NOSIGNAL);
}

/* Only `exit` runs the skel's destructors. This one comes after them all, and never returns. */
__attribute__((destructor(101))) static void finish_unloading(void)
{
    if (!unloading_call)
        return;
    finish(unloading_call);
    for (;;)
        pause();
}

static void report_exit(void)
{
    if (!unloading_call)
        channel_crash(NULL, "it called exit()");
}

static void report_thread_exit(void *unused)
{
    (void)unused;
    channel_crash(NULL, "it ended the thread that runs the host's call");
}

static void *run_calls(void *argument)
{
    int connection = (int)(intptr_t)argument;
    while (sem_wait(&allowed) != 0)
        continue;
    sem_post(&allowed);
    struct frame frame;
    pthread_cleanup_push(report_thread_exit, NULL);
    while (frame_receive(connection, &frame)) {
        struct returned call = {connection, run(&frame)};
        if (((const struct host_request *)frame.payload)->unloads) {
            unloading_call = &call;
            exit(EXIT_SUCCESS);
        }
        finish(&call);
        frame_release(&frame);
    }
    pthread_cleanup_pop(false);
    return NULL;
}

static void add_call_thread(struct frame *event)
{
    threads_start(run_calls, (void *)(intptr_t)event->fd);
    event->fd = NO_FD;
}

void host_calls_listen(skel_entry *entry)
{
    skel = entry;
    sem_init(&allowed, 0, 0);
    channel_on_event("add_call_thread", add_call_thread);
    atexit(report_exit);
}

void host_calls_allow(void)
{
    sem_post(&allowed);
}
