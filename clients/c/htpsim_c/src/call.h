/* One call of the program's, as one or more questions to the device, which makes every decision. */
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
    struct frame request; /* Set its payload or fd, and the next question carries them. */
    struct frame reply;   /* The latest. */
};

/* The thread is alone in the library until `call_end`, so that what the device says to do to the
 * process's fds and addresses is done before anyone can ask again, or fork.
 */
struct call call_begin(const void *caller);
void call_end(struct call *call);

/* Gives the status for the program. `fields` are those of a JSON object. */
int call_ask(struct call *call, const char *name, const char *fields, ...)
    __attribute__((format(printf, 3, 4)));

/* A field of the latest reply, or 0. */
int64_t call_result(const struct call *call, const char *field);

/* Let the next question carry `fd`, if it is open. */
void call_pass_fd(struct call *call, int fd);

/* Unmap the inaccessible range that the latest reply names, if any. */
void call_release_range(const struct call *call);

/* Start the thread that runs status callbacks, unless it is running. */
void call_start_listening(void);

/* What the latest reply to this thread gave, for the device to have back. */
extern _Thread_local int last_domain;
