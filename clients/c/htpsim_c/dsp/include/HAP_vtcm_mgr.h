/* The older calls for VTCM, which HAP_compute_res.h has replaced. */
#ifndef HTPSIM_HAP_VTCM_MGR_H
#define HTPSIM_HAP_VTCM_MGR_H

#include "AEEStdErr.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each returns NULL if the memory is not to be had. The parameters of the second are assumed. */
void *HAP_request_VTCM(unsigned int size_bytes, unsigned int single_page);
void *HAP_request_async_VTCM(unsigned int size_bytes, unsigned int single_page,
                             unsigned int timeout_us);

/* Returns 0, or -1 for an address that no request returned. */
int HAP_release_VTCM(void *address);

/* The parameters of both are assumed. */
int HAP_query_total_VTCM(unsigned int *page_bytes, unsigned int *page_count);
int HAP_query_avail_VTCM(unsigned int *block_bytes, unsigned int *largest_page_bytes,
                         unsigned int *page_count);

#ifdef __cplusplus
}
#endif

#endif
