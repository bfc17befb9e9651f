/* What QuRT knows of the chip. */
#ifndef HTPSIM_QURT_SYSENV_H
#define HTPSIM_QURT_SYSENV_H

#include "qurt_error.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    unsigned int max_hthreads;
} qurt_sysenv_max_hthreads_t;

int qurt_sysenv_get_max_hw_threads(qurt_sysenv_max_hthreads_t *threads);

#ifdef __cplusplus
}
#endif

#endif
