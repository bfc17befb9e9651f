/* A skel with many scenarios, one of which each call runs. */
#pragma once

#include <HAP_compute_res.h>
#include <qurt.h>
#include <stdbool.h>
#include <stdint.h>

enum { KIB = 1024, MIB = KIB * KIB };

struct call {
    int wrong; /* Make the scenario's mistake. */
    int a, b, c;
    uint8_t *x, *y;
    unsigned x_bytes, y_bytes;
};

void add_scenario(const char *name, int (*run)(struct call *));

#define SCENARIO(name)                                                                             \
    static int name(struct call *call);                                                            \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        add_scenario(#name, name);                                                                 \
    }                                                                                              \
    static int name(__attribute__((unused)) struct call *call)

/* A check that fails makes its line the call's status. */
#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return __LINE__;                                                                       \
    } while (0)

static inline void put(struct call *call, unsigned index, uint32_t word)
{
    ((uint32_t *)call->y)[index] = word;
}

/* Starts a thread with a stack of 4 KiB, and returns its id. */
qurt_thread_t spawn(void (*run)(void *), void *argument);

/* Returns a thread's exit status. */
int join(qurt_thread_t thread);
