/* The DSP process's line to the device: requests from any thread, and events from the device. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shared/frames.h"
#include "shared/text.h"

/* Sends a request, and returns the reply, which the caller releases with `frame_release`.
 *
 * `site` is the DSP code's return address, or NULL. `fields` are a JSON object's. Every event that
 * the device pushed before it replied has been handled by the time this returns. If the device
 * refuses the request, the reply has `"refused":true` and a `status` that is not 0.
 */
struct frame channel_ask(const void *site, const char *name, const char *fields, ...)
    __attribute__((format(printf, 3, 4)));

/* Does the same, with raw bytes as the call's `payload`. */
struct frame channel_ask_with(const void *site, const void *payload, size_t payload_bytes,
                              const char *name, const char *fields, ...)
    __attribute__((format(printf, 5, 6)));

/* Sends a request, and returns only its reply's `status`. */
int channel_tell(const void *site, const char *name, const char *fields, ...)
    __attribute__((format(printf, 3, 4)));

/* Reports a mistake with a request, unless the same one has been made at this site before, in this
 * call from the host. That costs only a look-up. Returns false if the device refused the request.
 * `name` must be a literal.
 */
bool channel_report(const void *site, const char *name, const char *fields, ...)
    __attribute__((format(printf, 3, 4)));

/* Ends the session with `kernel-crashed`, as an exception on the DSP would. The reason completes
 * the sentence "The kernel crashed: ...".
 */
_Noreturn void channel_crash(const void *site, const char *reason, ...)
    __attribute__((format(printf, 2, 3)));

/* Handles an event, on the thread that reads them. It must not wait, nor make a request, nor run
 * DSP code. The frame is released afterwards: to keep its fd, set that to NO_FD.
 */
typedef void event_handler(struct frame *event);

/* Names the handler of an event. Call it before the request that lets such events come. */
void channel_on_event(const char *name, event_handler *handler);

/* Has `hook` called before each call from the host returns, on the thread that ran the call. */
void channel_before_return(void (*hook)(void));

/* Returns how many calls from the host are under way. */
int channel_running_calls(void);

/* Returns how many events have been handled. Read it before an attempt that may have to wait. */
uint32_t channel_event_count(void);

/* Waits until that count has changed, or for `timeout_us` if it is not negative.
 * Returns false if the time ran out.
 */
bool channel_await_event(uint32_t count, int64_t timeout_us);
