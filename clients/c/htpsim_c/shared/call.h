/* One call of the program's, as one or more requests to the device, which makes every decision. */
#pragma once

#include <inttypes.h>

#include "frames.h"
#include "sites.h"

/* The format of a field that holds a pointer, a size or a handle. */
#define WORD(name) "\"" name "\":%" PRIu64
#define AS_WORD(value) ((uint64_t)(uintptr_t)(value))

struct call {
    char *site;
    int cancel_state;
    bool overlaps;        /* Set this to let other threads in while the next replies are awaited. */
    struct frame request; /* Set its payload or fd, and the next request carries them. */
    struct frame reply;   /* The latest. */
};

/* Takes the library's lock until `call_end`. So whatever a reply says to do to the process's fds
 * and addresses is done before another thread can make a request, or fork.
 */
struct call call_begin(const void *caller);
struct call call_begin_at(char *site); /* It frees `site`, which is JSON without its quotes. */
void call_end(struct call *call);

/* Sends a request, and returns the status for the program. `fields` are a JSON object's. */
int call_ask(struct call *call, const char *name, const char *fields, ...)
    __attribute__((format(printf, 3, 4)));

/* Returns a field of the latest reply, or 0. */
int64_t call_result(const struct call *call, const char *field);

/* Lets the next request carry `fd`, if it is open. */
void call_pass_fd(struct call *call, int fd);

/* Unmaps the inaccessible range that the latest reply names, if any. */
void call_release_range(const struct call *call);

/* Tells the device that the program touched `address` and got SIGSEGV. */
void call_report_invalid_access(const void *address, const void *caller);

/* Tells whether the device has hung up, without making a request. */
bool call_device_is_gone(void);

/* Starts the thread that runs status callbacks, unless it is running. */
void call_start_listening(void);

/* The domain that this thread used last. Replies set it, and some requests send it back. */
extern _Thread_local int last_domain;
