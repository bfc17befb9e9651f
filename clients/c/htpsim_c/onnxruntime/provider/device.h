/* The provider's requests to the device, which makes every decision. */
#pragma once

#include "bridge.h"
#include "ort.h"
#include "protobuf.h"

/* The reply to a request that succeeded. The caller frees the payload's data. */
struct reply {
    int64_t value, spill_fill_bytes;
    struct bytes payload;
};

/* Makes one request, from `site`, which it frees. `payload` and `reply` may be NULL.
 * `fields` are a JSON object's. A refusal becomes an error with the device's message and code.
 */
OrtStatus *device_ask(char *site, const char *name, const struct bytes *payload,
                      struct reply *reply, const char *fields, ...)
    __attribute__((format(printf, 5, 6)));

/* Returns the message of the latest reply, which was a refusal, for the caller to free. */
char *device_refusal(const struct call *call);
