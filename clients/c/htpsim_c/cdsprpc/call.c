#include "call.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "AEEStdErr.h"
#include "connection.h"
#include "joined.h"
#include "status.h"
#include "text.h"

enum { NO_DOMAIN = -1, MOST_NAME_BYTES = 200 };

/* This process as the device knows it. It exits there when the connection closes, as at `exec`. */
struct process {
    struct connection connection;
    long number;
};

_Thread_local int last_domain = NO_DOMAIN;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool holds_lock;
static bool started;
static struct process self = {.connection.fd = NO_FD}, child = {.connection.fd = NO_FD};
static struct connection listener = {.fd = NO_FD};
static unsigned long seq;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
    holds_lock = true;
}

static void release_lock(void)
{
    holds_lock = false;
    pthread_mutex_unlock(&lock);
}

static struct process start_process(long parent)
{
    char *name = format("%.*s", MOST_NAME_BYTES, program_invocation_short_name);
    char *program = json_string(name);
    char *arguments = format("\"program\":%s,\"parent\":%ld", program, parent);
    struct process process;
    process.connection = connection_open("native_start", arguments, &process.number);
    free(arguments);
    free(program);
    free(name);
    return process;
}

/* A program that closes the connection has exited on the device. Its next call starts anew. */
static void notice_closed_connection(void)
{
    if (connection_was_taken(&self.connection)) {
        connection_close(&self.connection);
        connection_close(&listener);
        started = false;
    }
}

/* The device learns of the child before the fork, while the parent has what the child inherits. */
static void before_fork(void)
{
    pthread_mutex_lock(&lock);
    notice_closed_connection();
    if (self.connection.fd != NO_FD)
        child = start_process(self.number);
}

static void after_fork_in_parent(void)
{
    connection_close(&child.connection);
    pthread_mutex_unlock(&lock);
}

static void after_fork_in_child(void)
{
    connection_close(&self.connection);
    connection_close(&listener);
    joined_close_all();
    self = child;
    child.connection.fd = NO_FD;
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

struct call call_begin(const void *caller)
{
    /* The site comes first: it takes the loader's lock, whose holder may be waiting for ours. */
    return call_begin_at(site_of(caller));
}

struct call call_begin_at(char *site)
{
    struct call call = {.site = site, .request.fd = NO_FD, .reply.fd = NO_FD};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call.cancel_state);
    take_lock();
    notice_closed_connection();
    if (!started)
        self = start_process(0);
    started = true;
    return call;
}

void call_end(struct call *call)
{
    frame_release(&call->reply);
    free(call->site);
    release_lock();
    pthread_setcancelstate(call->cancel_state, NULL);
}

/* With no fd left for a further connection, even a call that overlaps must use the main one. */
static bool exchange(struct call *call)
{
    bool overlaps = call->overlaps && self.connection.fd != NO_FD;
    struct connection *joined = overlaps ? joined_take(self.number) : NULL;
    if (!joined)
        return connection_exchange(&self.connection, &call->request, &call->reply);
    struct connection connection = *joined; /* A fork reads the original while this thread waits. */
    release_lock();
    bool answered = connection_exchange(&connection, &call->request, &call->reply);
    take_lock();
    *joined = connection;
    joined_give_back(joined);
    return answered;
}

int call_ask(struct call *call, const char *name, const char *fields, ...)
{
    char *arguments;
    va_list values;
    va_start(values, fields);
    int length = vasprintf(&arguments, fields, values);
    va_end(values);
    or_die(length < 0 ? NULL : arguments);
    call->request.header = format("{\"call\":\"%s\",\"seq\":%lu,\"site\":\"%s\",\"args\":{%s}}",
                                  name, ++seq, call->site, arguments);
    frame_release(&call->reply);
    bool answered = exchange(call);
    free(call->request.header);
    free(arguments);
    call->request = (struct frame){.fd = NO_FD};
    if (!answered)
        return AEE_EFAILED;
    if (call_result(call, "aborts"))
        abort();
    if (call_result(call, "domain") != NO_DOMAIN)
        last_domain = (int)call_result(call, "domain");
    return (int)call_result(call, "status");
}

int64_t call_result(const struct call *call, const char *field)
{
    return call->reply.header ? json_number(call->reply.header, field) : 0;
}

void call_pass_fd(struct call *call, int fd)
{
    call->request.fd = fcntl(fd, F_GETFD) < 0 ? NO_FD : fd;
}

void call_release_range(const struct call *call)
{
    size_t size_bytes = (size_t)call_result(call, "release_bytes");
    if (size_bytes)
        munmap((void *)(uintptr_t)call_result(call, "release_address"), size_bytes);
}

void call_report_invalid_access(const void *address, const void *caller)
{
    /* The library itself may have been reading an argument, which it does between requests. */
    bool interrupted_a_call = holds_lock;
    if (interrupted_a_call)
        release_lock();
    struct call call = call_begin(caller);
    call_ask(&call, "invalid_access", WORD("address"), AS_WORD(address));
    call_end(&call);
    if (interrupted_a_call)
        take_lock();
}

bool call_device_is_gone(void)
{
    take_lock();
    struct pollfd connection = {.fd = self.connection.fd};
    bool is_gone = connection.fd == NO_FD || poll(&connection, 1, 0) > 0;
    release_lock();
    return is_gone;
}

void call_start_listening(void)
{
    if (listener.fd == NO_FD && self.connection.fd != NO_FD)
        listener = status_listen(self.number);
}
