/* The lock on HMX, among the threads of one process. */

#include "dsp/services/hmx_lock.h"

#include <pthread.h>

#include "dsp/services/vtcm/contexts.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t unlocked = PTHREAD_COND_INITIALIZER;
static unsigned holder_count;
static compute_res_hmx_type_t held_as;
static _Thread_local unsigned locked_context; /* 0 if this thread does not hold the lock. */
static pthread_key_t thread_end;

bool hmx_is_locked_by_this_thread(void)
{
    return locked_context != 0;
}

static void unlock(void *unused)
{
    (void)unused;
    locked_context = 0;
    pthread_setspecific(thread_end, NULL);
    pthread_mutex_lock(&lock);
    holder_count--;
    pthread_cond_broadcast(&unlocked);
    pthread_mutex_unlock(&lock);
}

static void unlock_at_thread_end(void)
{
    pthread_key_create(&thread_end, unlock);
}

int HAP_compute_res_hmx_lock2(unsigned int id, compute_res_hmx_type_t type)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, unlock_at_thread_end);
    struct context context = contexts_find(id);
    if (!context.has_hmx)
        return AEE_EBADPARM;
    if (!context.is_held || locked_context)
        return AEE_EBADSTATE;
    pthread_mutex_lock(&lock);
    while (holder_count > 0 && !(type == HAP_COMPUTE_RES_HMX_SHARED && held_as == type))
        pthread_cond_wait(&unlocked, &lock);
    holder_count++;
    held_as = type;
    pthread_mutex_unlock(&lock);
    locked_context = id;
    pthread_setspecific(thread_end, &locked_context);
    return AEE_SUCCESS;
}

int HAP_compute_res_hmx_unlock(unsigned int id)
{
    if (id == 0 || id != locked_context)
        return AEE_EBADSTATE;
    unlock(NULL);
    return AEE_SUCCESS;
}

int HAP_compute_res_hmx_lock(unsigned int id)
{
    return HAP_compute_res_hmx_lock2(id, HAP_COMPUTE_RES_HMX_NON_SHARED);
}

int HAP_compute_res_hmx_unlock2(unsigned int id, compute_res_hmx_type_t type)
{
    (void)type;
    return HAP_compute_res_hmx_unlock(id);
}
