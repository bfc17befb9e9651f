/* Sends requests to the device. None of them waits there, so all threads share one socket. */
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "AEEStdErr.h"
#include "dsp/runtime/channel.h"
#include "dsp/runtime/connections.h"

static int connection = NO_FD;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool holds_lock;

void requests_use(int given)
{
    connection = given;
}

bool requests_have_device(void)
{
    return connection != NO_FD;
}

static struct frame exchange(const struct frame *request)
{
    struct frame reply;
    events_start(); /* A constructor may ask before `main` has run. */
    pthread_mutex_lock(&lock);
    holds_lock = true;
    if (!frame_send(connection, request) || !frame_receive(connection, &reply))
        _exit(EXIT_FAILURE); /* The device has gone. */
    holds_lock = false;
    pthread_mutex_unlock(&lock);
    events_await((uint32_t)json_number(reply.header, "events_before"));
    return reply;
}

struct frame requests_ask(const void *site, const void *payload, size_t payload_bytes,
                          const char *name, const char *fields, va_list values)
{
    if (!requests_have_device()) {
        char *refusal = format("{\"status\":%d,\"refused\":true}", AEE_EUNSUPPORTED);
        return (struct frame){.header = refusal, .fd = NO_FD};
    }
    char *arguments;
    or_die(vasprintf(&arguments, fields, values) < 0 ? NULL : arguments);
    struct backtrace trace;
    backtrace_from(&trace, site);
    char *header = format("{\"call\":\"%s\",%s,\"args\":{%s}}", name, trace.json, arguments);
    struct frame reply = exchange(&(struct frame){header, (void *)payload, payload_bytes, NO_FD});
    free(header);
    free(arguments);
    return reply;
}

struct frame channel_ask(const void *site, const char *name, const char *fields, ...)
{
    va_list values;
    va_start(values, fields);
    struct frame reply = requests_ask(site, NULL, 0, name, fields, values);
    va_end(values);
    return reply;
}

struct frame channel_ask_with(const void *site, const void *payload, size_t payload_bytes,
                              const char *name, const char *fields, ...)
{
    va_list values;
    va_start(values, fields);
    struct frame reply = requests_ask(site, payload, payload_bytes, name, fields, values);
    va_end(values);
    return reply;
}

int channel_tell(const void *site, const char *name, const char *fields, ...)
{
    va_list values;
    va_start(values, fields);
    struct frame reply = requests_ask(site, NULL, 0, name, fields, values);
    va_end(values);
    int status = (int)json_number(reply.header, "status");
    frame_release(&reply);
    return status;
}

void requests_send_crash(const struct backtrace *trace, const char *fields)
{
    static char header[sizeof trace->json + MOST_CRASH_FIELDS_BYTES + 64];
    if (holds_lock || !requests_have_device())
        return;
    pthread_mutex_lock(&lock); /* It is never released, so only the first crash is sent. */
    holds_lock = true;
    snprintf(header, sizeof header, "{\"call\":\"dsp_crashed\",%s,\"args\":{%s}}", trace->json,
             fields);
    frame_send(connection, &(struct frame){.header = header, .fd = NO_FD});
    for (;;)
        pause();
}
