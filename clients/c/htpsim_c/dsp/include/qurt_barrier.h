/* QuRT's barriers, at which threads wait until all have arrived. */
#ifndef HTPSIM_QURT_BARRIER_H
#define HTPSIM_QURT_BARRIER_H

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    unsigned int threads;
    unsigned int arrived;
    unsigned int round;
} qurt_barrier_t;

/* What a wait returns to the last thread to arrive, and to the others. The values are assumed. */
#define QURT_BARRIER_SERIAL_THREAD 1
#define QURT_BARRIER_OTHER 0

int qurt_barrier_init(qurt_barrier_t *barrier, unsigned int threads);
int qurt_barrier_destroy(qurt_barrier_t *barrier);
int qurt_barrier_wait(qurt_barrier_t *barrier);

#ifdef __cplusplus
}
#endif

#endif
