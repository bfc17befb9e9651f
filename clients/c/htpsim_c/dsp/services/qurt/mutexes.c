/* QuRT's mutexes and condition variables. */

#include <qurt_cond.h>
#include <qurt_mutex.h>
#include <qurt_thread.h>
#include <stdbool.h>

#include "dsp/runtime/access.h"
#include "dsp/runtime/channel.h"
#include "dsp/services/qurt/futex.h"

enum { UNLOCKED, LOCKED, LOCKED_WITH_WAITERS };

static bool is_held_by_this_thread(qurt_mutex_t *mutex)
{
    return __atomic_load_n(&mutex->holder, __ATOMIC_RELAXED) == qurt_thread_get_id();
}

static void set_holder(qurt_mutex_t *mutex, qurt_thread_t holder, unsigned depth)
{
    __atomic_store_n(&mutex->holder, holder, __ATOMIC_RELAXED);
    mutex->depth = depth;
}

static bool try_lock(qurt_mutex_t *mutex)
{
    unsigned expected = UNLOCKED;
    if (!__atomic_compare_exchange_n(&mutex->state, &expected, LOCKED, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED))
        return false;
    set_holder(mutex, qurt_thread_get_id(), 1);
    return true;
}

static void lock(qurt_mutex_t *mutex, const void *site)
{
    if (try_lock(mutex))
        return;
    if (is_held_by_this_thread(mutex))
        channel_crash(site,
                      "a thread locks a mutex that it holds already, and would wait for ever");
    while (__atomic_exchange_n(&mutex->state, LOCKED_WITH_WAITERS, __ATOMIC_ACQUIRE) != UNLOCKED)
        futex_wait(&mutex->state, LOCKED_WITH_WAITERS);
    set_holder(mutex, qurt_thread_get_id(), 1);
}

static void unlock(qurt_mutex_t *mutex)
{
    set_holder(mutex, 0, 0);
    if (__atomic_exchange_n(&mutex->state, UNLOCKED, __ATOMIC_RELEASE) == LOCKED_WITH_WAITERS)
        futex_wake(&mutex->state, 1);
}

void qurt_mutex_init(qurt_mutex_t *mutex)
{
    *mutex = (qurt_mutex_t)QURT_MUTEX_INIT;
}

void qurt_mutex_destroy(qurt_mutex_t *mutex)
{
    (void)mutex; /* It owns nothing. */
}

void qurt_mutex_lock(qurt_mutex_t *mutex)
{
    lock(mutex, CALLER);
}

int qurt_mutex_try_lock(qurt_mutex_t *mutex)
{
    return try_lock(mutex) ? QURT_EOK : QURT_EFAILED;
}

void qurt_mutex_unlock(qurt_mutex_t *mutex)
{
    unlock(mutex);
}

void qurt_rmutex_init(qurt_mutex_t *mutex) __attribute__((alias("qurt_mutex_init")));
void qurt_rmutex_destroy(qurt_mutex_t *mutex) __attribute__((alias("qurt_mutex_destroy")));

void qurt_rmutex_lock(qurt_mutex_t *mutex)
{
    if (qurt_rmutex_try_lock(mutex) != QURT_EOK)
        lock(mutex, CALLER);
}

int qurt_rmutex_try_lock(qurt_mutex_t *mutex)
{
    if (!is_held_by_this_thread(mutex))
        return qurt_mutex_try_lock(mutex);
    mutex->depth++;
    return QURT_EOK;
}

void qurt_rmutex_unlock(qurt_mutex_t *mutex)
{
    if (mutex->depth > 1)
        mutex->depth--;
    else
        unlock(mutex);
}

void qurt_cond_init(qurt_cond_t *condition)
{
    condition->signals = 0;
}

void qurt_cond_destroy(qurt_cond_t *condition)
{
    (void)condition; /* It owns nothing. */
}

void qurt_cond_wait(qurt_cond_t *condition, qurt_mutex_t *mutex)
{
    unsigned signals = __atomic_load_n(&condition->signals, __ATOMIC_SEQ_CST);
    unsigned depth = mutex->depth;
    unlock(mutex);
    while (__atomic_load_n(&condition->signals, __ATOMIC_SEQ_CST) == signals)
        futex_wait(&condition->signals, signals);
    lock(mutex, CALLER);
    mutex->depth = depth;
}

static void wake_waiters(qurt_cond_t *condition, int count)
{
    __atomic_add_fetch(&condition->signals, 1, __ATOMIC_SEQ_CST);
    futex_wake(&condition->signals, count);
}

void qurt_cond_signal(qurt_cond_t *condition)
{
    wake_waiters(condition, 1);
}

void qurt_cond_broadcast(qurt_cond_t *condition)
{
    wake_waiters(condition, ALL_WAITERS);
}
