/* The HVX contexts, which the threads of one process lock. Vector code runs without a lock too. */

#include <pthread.h>
#include <qurt_hvx.h>
#include <qurt_sem.h>
#include <stdbool.h>

#include "dsp/runtime/access.h"
#include "dsp/runtime/channel.h"
#include "dsp/services/chip.h"

static qurt_sem_t free_contexts;
static pthread_key_t held_context; /* It is set while a thread holds one, until the thread ends. */

static void give_back(void *contexts)
{
    qurt_sem_up(contexts);
}

static void count_contexts(void)
{
    qurt_sem_init_val(&free_contexts, chip()->hvx_contexts);
    pthread_key_create(&held_context, give_back);
}

static bool holds_context(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, count_contexts);
    return pthread_getspecific(held_context);
}

static int lock(qurt_hvx_mode_t mode, int (*take)(qurt_sem_t *), const void *site)
{
    if (mode != QURT_HVX_MODE_128B)
        channel_crash(site, "it locks HVX in mode %d, and htpsim has only QURT_HVX_MODE_128B",
                      mode);
    if (holds_context())
        return QURT_EOK;
    if (chip()->hvx_contexts == 0 || take(&free_contexts) != QURT_EOK)
        return QURT_EFAILED;
    pthread_setspecific(held_context, &free_contexts);
    return QURT_EOK;
}

int qurt_hvx_lock(qurt_hvx_mode_t mode)
{
    return lock(mode, qurt_sem_down, CALLER);
}

int qurt_hvx_try_lock(qurt_hvx_mode_t mode)
{
    return lock(mode, qurt_sem_try_down, CALLER);
}

/* With no lock it succeeds too: llama.cpp calls it to drop a context that it took by using HVX. */
int qurt_hvx_unlock(void)
{
    if (holds_context()) {
        pthread_setspecific(held_context, NULL);
        give_back(&free_contexts);
    }
    return QURT_EOK;
}

int qurt_hvx_get_mode(void)
{
    return QURT_HVX_MODE_128B;
}

int qurt_hvx_get_units(void)
{
    return chip()->hvx_contexts << 8;
}

int qurt_hvx_reserve(int count)
{
    int contexts = chip()->hvx_contexts;
    if (count == QURT_HVX_RESERVE_ALL || count == QURT_HVX_RESERVE_ALL_AVAILABLE)
        return contexts;
    return count > 0 && count <= contexts ? count : QURT_EFATAL;
}

int qurt_hvx_cancel_reserve(void)
{
    return QURT_EOK;
}
