/* Describing a request to the resource manager, and reading its grant. */

#include <HAP_compute_res.h>
#include <stddef.h>

#include "dsp/runtime/access.h"
#include "dsp/runtime/channel.h"

int HAP_compute_res_attr_init(compute_res_attr_t *attr)
{
    *attr = (compute_res_attr_t){0};
    return AEE_SUCCESS;
}

/* A grant is always in one piece, and pages are not modelled, so their size changes nothing. */
int HAP_compute_res_attr_set_vtcm_param_v2(compute_res_attr_t *attr, unsigned int size_bytes,
                                           unsigned int min_page_bytes, unsigned int min_size_bytes)
{
    (void)min_page_bytes;
    if (min_size_bytes > size_bytes)
        return AEE_EBADPARM;
    attr->size_bytes = size_bytes;
    attr->min_size_bytes = min_size_bytes ? min_size_bytes : size_bytes;
    return AEE_SUCCESS;
}

int HAP_compute_res_attr_set_vtcm_param(compute_res_attr_t *attr, unsigned int size_bytes,
                                        unsigned char single_page)
{
    return HAP_compute_res_attr_set_vtcm_param_v2(attr, size_bytes, single_page ? size_bytes : 0,
                                                  0);
}

int HAP_compute_res_attr_set_hmx_param(compute_res_attr_t *attr, unsigned char hmx)
{
    attr->hmx = hmx;
    return AEE_SUCCESS;
}

int HAP_compute_res_attr_set_release_callback(compute_res_attr_t *attr,
                                              compute_res_release_callback_t callback, void *state)
{
    attr->release_callback = callback;
    attr->callback_state = state;
    return AEE_SUCCESS;
}

int HAP_compute_res_attr_set_cache_mode(compute_res_attr_t *attr, unsigned char cached)
{
    attr->cached = cached;
    return AEE_SUCCESS;
}

int HAP_compute_res_attr_set_serialize(compute_res_attr_t *attr, unsigned char serialize)
{
    (void)attr;
    if (serialize)
        channel_crash(CALLER, "it asks for a serialized context, which htpsim does not model");
    return AEE_SUCCESS;
}

void *HAP_compute_res_attr_get_vtcm_ptr(compute_res_attr_t *attr)
{
    return attr->granted;
}

int HAP_compute_res_attr_get_vtcm_ptr_v2(compute_res_attr_t *attr, void **address,
                                         unsigned int *size_bytes)
{
    if (address)
        *address = attr->granted;
    if (size_bytes)
        *size_bytes = attr->granted_bytes;
    return attr->granted ? AEE_SUCCESS : AEE_EBADSTATE;
}
