/* How the provider makes calls through libcdsprpc.so, so that the device sees one process.
 *
 * It is one exported table, because names such as `call_end` could clash with the program's own.
 */
#pragma once

#include "call.h"

struct bridge {
    /* These are the functions of call.h. */
    struct call (*begin_at)(char *site);
    int (*ask)(struct call *call, const char *name, const char *fields, ...)
        __attribute__((format(printf, 3, 4)));
    int64_t (*result)(const struct call *call, const char *field);
    void (*end)(struct call *call);

    /* These do as `rpcmem_alloc2` and `rpcmem_free`, with a request of the given name. */
    void *(*allocate)(struct call *call, const char *name, size_t size_bytes);
    void (*release)(struct call *call, const char *name, void *memory);
};

extern const struct bridge htpsim_bridge;
