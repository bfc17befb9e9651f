/* QuRT's mutexes. One type serves the plain functions and the recursive ones. */
#ifndef HTPSIM_QURT_MUTEX_H
#define HTPSIM_QURT_MUTEX_H

#include "qurt_types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    unsigned int state;
    qurt_thread_t holder;
    unsigned int depth;
} qurt_mutex_t;

#define QURT_MUTEX_INIT {0, 0, 0}

void qurt_mutex_init(qurt_mutex_t *mutex);
void qurt_mutex_destroy(qurt_mutex_t *mutex);
void qurt_mutex_lock(qurt_mutex_t *mutex);
int qurt_mutex_try_lock(qurt_mutex_t *mutex); /* Returns 0 if it took the lock. */
void qurt_mutex_unlock(qurt_mutex_t *mutex);

/* The thread that holds a recursive mutex may lock it again. */
void qurt_rmutex_init(qurt_mutex_t *mutex);
void qurt_rmutex_destroy(qurt_mutex_t *mutex);
void qurt_rmutex_lock(qurt_mutex_t *mutex);
int qurt_rmutex_try_lock(qurt_mutex_t *mutex);
void qurt_rmutex_unlock(qurt_mutex_t *mutex);

#ifdef __cplusplus
}
#endif

#endif
