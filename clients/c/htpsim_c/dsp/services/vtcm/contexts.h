/* The contexts of the resource manager that this process has, and their release callbacks. */
#pragma once

#include <HAP_compute_res.h>
#include <stdbool.h>

struct context {
    unsigned id;
    void *vtcm; /* NULL if it has only HMX. */
    unsigned vtcm_bytes;
    bool has_hmx;
    bool is_held; /* A cached context is not, outside `acquire_cached` and `release_cached`. */
    compute_res_release_callback_t release_callback;
    void *callback_state;
};

/* Call this before a request that gives the device a callback to ask for. */
void contexts_start_callbacks(void);

void contexts_add(struct context context);
void contexts_remove(unsigned id);
void contexts_set_held(unsigned id, bool is_held);

/* Drops a request to release that has not reached the callback, because it has been met. */
void contexts_forget_request(unsigned id);

/* Each returns a copy of a context, whose id is 0 if there is none. */
struct context contexts_find(unsigned id);
struct context contexts_find_by_address(const void *vtcm);
