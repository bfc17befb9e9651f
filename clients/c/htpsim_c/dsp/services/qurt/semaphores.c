/* QuRT's semaphores, barriers and signals. None owns anything, so destroying one does nothing. */

#include <qurt_barrier.h>
#include <qurt_error.h>
#include <qurt_sem.h>
#include <qurt_signal.h>
#include <stdbool.h>

#include "dsp/services/qurt/futex.h"

void qurt_sem_init(qurt_sem_t *semaphore)
{
    semaphore->value = 1;
}

void qurt_sem_init_val(qurt_sem_t *semaphore, unsigned short value)
{
    semaphore->value = value;
}

void qurt_sem_destroy(qurt_sem_t *semaphore)
{
    (void)semaphore;
}

int qurt_sem_add(qurt_sem_t *semaphore, unsigned int count)
{
    /* A waiter may free the semaphore as soon as it has changed, so it is not read again. */
    __atomic_add_fetch(&semaphore->value, count, __ATOMIC_RELEASE);
    futex_wake(&semaphore->value, count);
    return QURT_EOK;
}

int qurt_sem_up(qurt_sem_t *semaphore)
{
    return qurt_sem_add(semaphore, 1);
}

int qurt_sem_try_down(qurt_sem_t *semaphore)
{
    unsigned value = __atomic_load_n(&semaphore->value, __ATOMIC_RELAXED);
    while (value > 0)
        if (__atomic_compare_exchange_n(&semaphore->value, &value, value - 1, true,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            return QURT_EOK;
    return QURT_EFAILED;
}

int qurt_sem_down(qurt_sem_t *semaphore)
{
    while (qurt_sem_try_down(semaphore) != QURT_EOK)
        futex_wait(&semaphore->value, 0);
    return QURT_EOK;
}

unsigned short qurt_sem_get_val(qurt_sem_t *semaphore)
{
    return __atomic_load_n(&semaphore->value, __ATOMIC_ACQUIRE);
}

int qurt_barrier_init(qurt_barrier_t *barrier, unsigned int threads)
{
    *barrier = (qurt_barrier_t){.threads = threads};
    return QURT_EOK;
}

int qurt_barrier_destroy(qurt_barrier_t *barrier)
{
    (void)barrier;
    return QURT_EOK;
}

int qurt_barrier_wait(qurt_barrier_t *barrier)
{
    unsigned round = __atomic_load_n(&barrier->round, __ATOMIC_ACQUIRE), threads = barrier->threads;
    if (__atomic_add_fetch(&barrier->arrived, 1, __ATOMIC_ACQ_REL) < threads) {
        while (__atomic_load_n(&barrier->round, __ATOMIC_ACQUIRE) == round)
            futex_wait(&barrier->round, round);
        return QURT_BARRIER_OTHER;
    }
    __atomic_store_n(&barrier->arrived, 0, __ATOMIC_RELAXED);
    __atomic_store_n(&barrier->round, round + 1, __ATOMIC_RELEASE);
    futex_wake(&barrier->round, ALL_WAITERS);
    return QURT_BARRIER_SERIAL_THREAD;
}

void qurt_signal_init(qurt_signal_t *signal)
{
    signal->bits = 0;
}

void qurt_signal_destroy(qurt_signal_t *signal)
{
    (void)signal;
}

void qurt_signal_set(qurt_signal_t *signal, unsigned int mask)
{
    __atomic_or_fetch(&signal->bits, mask, __ATOMIC_RELEASE);
    futex_wake(&signal->bits, ALL_WAITERS);
}

void qurt_signal_clear(qurt_signal_t *signal, unsigned int mask)
{
    __atomic_and_fetch(&signal->bits, ~mask, __ATOMIC_RELEASE);
}

unsigned int qurt_signal_get(qurt_signal_t *signal)
{
    return __atomic_load_n(&signal->bits, __ATOMIC_ACQUIRE);
}

unsigned int qurt_signal_wait(qurt_signal_t *signal, unsigned int mask, unsigned int any_or_all)
{
    for (;;) {
        unsigned bits = qurt_signal_get(signal);
        if (any_or_all == QURT_SIGNAL_ATTR_WAIT_ALL ? (bits & mask) == mask : (bits & mask) != 0)
            return bits;
        futex_wait(&signal->bits, bits);
    }
}

unsigned int qurt_signal_wait_any(qurt_signal_t *signal, unsigned int mask)
{
    return qurt_signal_wait(signal, mask, QURT_SIGNAL_ATTR_WAIT_ANY);
}

unsigned int qurt_signal_wait_all(qurt_signal_t *signal, unsigned int mask)
{
    return qurt_signal_wait(signal, mask, QURT_SIGNAL_ATTR_WAIT_ALL);
}
