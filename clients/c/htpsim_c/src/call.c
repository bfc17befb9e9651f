#include "call.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "AEEStdErr.h"
#include "connection.h"
#include "status.h"
#include "text.h"

enum { NO_DOMAIN = -1, MOST_NAME_BYTES = 200 };

/* The device's process. It exits when its connection closes, as it does at `exec` too. */
struct process {
    struct connection connection;
    long number;
};

_Thread_local int last_domain = NO_DOMAIN;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool started;
static struct process self = {.connection.fd = NO_FD}, child = {.connection.fd = NO_FD};
static struct connection listener = {.fd = NO_FD};
static unsigned long seq;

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

/* A program that closed the connection ended its process on the device, and may begin another. */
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
    struct call call = {.site = site_of(caller), .request.fd = NO_FD, .reply.fd = NO_FD};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call.cancel_state);
    pthread_mutex_lock(&lock);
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
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(call->cancel_state, NULL);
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
    bool answered = connection_exchange(&self.connection, &call->request, &call->reply);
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

void call_start_listening(void)
{
    if (listener.fd == NO_FD && self.connection.fd != NO_FD)
        listener = status_listen(self.number);
}
