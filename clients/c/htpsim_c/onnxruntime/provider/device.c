#include "device.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "text.h"

char *device_refusal(const struct call *call)
{
    const struct frame *reply = &call->reply;
    if (!reply->header || !reply->payload_bytes)
        return format("htpsim's device did not answer; standard error has the cause");
    return format("%.*s", (int)reply->payload_bytes, (const char *)reply->payload);
}

OrtStatus *device_ask(char *site, const char *name, const struct bytes *payload,
                      struct reply *reply, const char *fields, ...)
{
    char *arguments;
    va_list values;
    va_start(values, fields);
    int length = vasprintf(&arguments, fields, values);
    va_end(values);
    or_die(length < 0 ? NULL : arguments);

    struct call call = htpsim_bridge.begin_at(site);
    if (payload) {
        call.request.payload = payload->data;
        call.request.payload_bytes = payload->size;
    }
    char *refusal = htpsim_bridge.ask(&call, name, "%s", arguments) ? device_refusal(&call) : NULL;
    if (reply && !refusal) {
        reply->value = htpsim_bridge.result(&call, "value");
        reply->spill_fill_bytes = htpsim_bridge.result(&call, "spill_fill_bytes");
        append(&reply->payload, call.reply.payload, call.reply.payload_bytes);
    }
    htpsim_bridge.end(&call);

    OrtStatus *status = refusal ? ort_error("%s", refusal) : NULL;
    free(refusal);
    free(arguments);
    return status;
}
