/* QuRT's condition variables. */
#ifndef HTPSIM_QURT_COND_H
#define HTPSIM_QURT_COND_H

#include "qurt_mutex.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    unsigned int signals;
} qurt_cond_t;

void qurt_cond_init(qurt_cond_t *condition);
void qurt_cond_destroy(qurt_cond_t *condition);
void qurt_cond_wait(qurt_cond_t *condition, qurt_mutex_t *mutex);
void qurt_cond_signal(qurt_cond_t *condition);
void qurt_cond_broadcast(qurt_cond_t *condition);

#ifdef __cplusplus
}
#endif

#endif
