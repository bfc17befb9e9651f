/* QuRT's counting semaphores. */
#ifndef HTPSIM_QURT_SEM_H
#define HTPSIM_QURT_SEM_H

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    unsigned int value;
} qurt_sem_t;

void qurt_sem_init(qurt_sem_t *semaphore); /* Assumed: it starts at 1. */
void qurt_sem_init_val(qurt_sem_t *semaphore, unsigned short value);
void qurt_sem_destroy(qurt_sem_t *semaphore);
int qurt_sem_up(qurt_sem_t *semaphore);
int qurt_sem_add(qurt_sem_t *semaphore, unsigned int count);
int qurt_sem_down(qurt_sem_t *semaphore);
int qurt_sem_try_down(qurt_sem_t *semaphore); /* Returns 0 if it took one. */
unsigned short qurt_sem_get_val(qurt_sem_t *semaphore);

#ifdef __cplusplus
}
#endif

#endif
