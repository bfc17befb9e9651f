/* The manager of VTCM and HMX. Unless it says otherwise, a function returns 0 for success. */
#ifndef HTPSIM_HAP_COMPUTE_RES_H
#define HTPSIM_HAP_COMPUTE_RES_H

#include "AEEStdErr.h"

#ifdef __cplusplus
extern "C" {
#endif

/* It is told that another session wants the context's resources. It runs on a thread of its own. */
typedef int (*compute_res_release_callback_t)(unsigned int context, void *state);

/* A request, and then its grant. The fields are htpsim's own: use the functions below. */
typedef struct {
    unsigned int size_bytes, min_size_bytes;
    unsigned char hmx, cached;
    compute_res_release_callback_t release_callback;
    void *callback_state;
    void *granted;
    unsigned int granted_bytes;
} compute_res_attr_t;

typedef struct {
    unsigned int page_size;
    unsigned int num_pages;
} compute_res_vtcm_page_def_t;

/* The pages that make up a block of VTCM, largest first. The list's capacity is assumed. */
typedef struct {
    unsigned int block_size;
    unsigned int page_list_len;
    compute_res_vtcm_page_def_t page_list[8];
} compute_res_vtcm_page_t;

/* `available_bytes` is the largest free block. Any of the pointers may be NULL. */
int HAP_compute_res_query_VTCM(unsigned int application, unsigned int *total_bytes,
                               compute_res_vtcm_page_t *total_layout, unsigned int *available_bytes,
                               compute_res_vtcm_page_t *available_layout);
#define compute_resource_query_VTCM HAP_compute_res_query_VTCM

int HAP_compute_res_attr_init(compute_res_attr_t *attr);
int HAP_compute_res_attr_set_vtcm_param(compute_res_attr_t *attr, unsigned int size_bytes,
                                        unsigned char single_page);

/* A grant may be as small as `min_size_bytes`. If that is 0, all of `size_bytes` is needed. */
int HAP_compute_res_attr_set_vtcm_param_v2(compute_res_attr_t *attr, unsigned int size_bytes,
                                           unsigned int min_page_bytes,
                                           unsigned int min_size_bytes);
int HAP_compute_res_attr_set_hmx_param(compute_res_attr_t *attr, unsigned char hmx);
int HAP_compute_res_attr_set_release_callback(compute_res_attr_t *attr,
                                              compute_res_release_callback_t callback, void *state);

/* A cached context has an address at once, and the memory only after `acquire_cached`. */
int HAP_compute_res_attr_set_cache_mode(compute_res_attr_t *attr, unsigned char cached);

/* No open source shows what a value other than 0 does, so htpsim refuses one. */
int HAP_compute_res_attr_set_serialize(compute_res_attr_t *attr, unsigned char serialize);

/* Returns a context, at the priority of the calling thread, or 0 for failure. */
unsigned int HAP_compute_res_acquire(compute_res_attr_t *attr, unsigned int timeout_us);
int HAP_compute_res_release(unsigned int context);

void *HAP_compute_res_attr_get_vtcm_ptr(compute_res_attr_t *attr);
int HAP_compute_res_attr_get_vtcm_ptr_v2(compute_res_attr_t *attr, void **address,
                                         unsigned int *size_bytes);

int HAP_compute_res_acquire_cached(unsigned int context, unsigned int timeout_us);
int HAP_compute_res_release_cached(unsigned int context);
int HAP_compute_res_update_priority(unsigned int context, unsigned short priority);

/* The values are assumed. Threads that lock HMX as shared take turns by their own means. */
typedef enum {
    HAP_COMPUTE_RES_HMX_NON_SHARED,
    HAP_COMPUTE_RES_HMX_SHARED,
} compute_res_hmx_type_t;

/* A thread must hold the lock while it gives HMX work. */
int HAP_compute_res_hmx_lock(unsigned int context);
int HAP_compute_res_hmx_unlock(unsigned int context);
int HAP_compute_res_hmx_lock2(unsigned int context, compute_res_hmx_type_t type);
int HAP_compute_res_hmx_unlock2(unsigned int context, compute_res_hmx_type_t type);

#ifdef __cplusplus
}
#endif

#endif
