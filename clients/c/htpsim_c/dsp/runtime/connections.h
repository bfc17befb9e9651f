/* The sockets behind `channel.h`, for the runtime's own use. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

#include "dsp/runtime/backtrace.h"
#include "shared/frames.h"

enum { MOST_CRASH_FIELDS_BYTES = 4096 };

/* Take the sockets that the device gave the process. A plain program has none. */
void requests_use(int connection);
void events_use(int connection);

bool requests_have_device(void);

/* Does as `channel_ask_with` does. */
struct frame requests_ask(const void *site, const void *payload, size_t payload_bytes,
                          const char *name, const char *fields, va_list values);

/* Sends `dsp_crashed`, and waits to be killed. It returns only if the device cannot be told.
 * A signal handler may call it.
 */
void requests_send_crash(const struct backtrace *trace, const char *fields);

/* Starts the thread that reads events, unless it is running. */
void events_start(void);

/* Waits until the first `count` events have been handled. */
void events_await(uint32_t count);

/* Makes each mistake new again, because the host has made another call. */
void reports_forget(void);
