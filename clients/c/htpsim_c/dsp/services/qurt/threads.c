/* QuRT's threads, as POSIX threads. A priority decides who gets VTCM, and not who runs. */

#include <pthread.h>
#include <qurt_thread.h>
#include <qurt_tls.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "dsp/runtime/access.h"
#include "shared/text.h"

enum {
    FASTRPC_PRIORITY = 192,
    LOWEST_PRIORITY = 255,
    /* Hexagon keeps 32 vectors in registers, and x86 code keeps them all on the stack. So a thread
     * runs on a stack of this size plus the one that it was given, and not on that one.
     */
    EXTRA_STACK_BYTES = 2 << 20,
    GUARD_BYTES = 256 << 10,
};

struct thread {
    struct thread *next;
    qurt_thread_t id;
    int priority, exit_status;
    bool joinable, is_ending, has_ended;
    void (*run)(void *);
    void *argument;
    char name[QURT_THREAD_ATTR_NAME_MAXLEN];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Of the list and its threads' fields. */
static pthread_cond_t thread_ended = PTHREAD_COND_INITIALIZER;
static struct thread *threads;
static qurt_thread_t latest_id;
static _Thread_local struct thread *this_thread;
static pthread_key_t thread_end;

static struct thread *add_thread(struct thread fields)
{
    struct thread *thread = or_die(malloc(sizeof *thread));
    pthread_mutex_lock(&lock);
    *thread = fields;
    thread->id = ++latest_id;
    thread->next = threads;
    threads = thread;
    pthread_mutex_unlock(&lock);
    return thread;
}

/* Returns the link that points to a thread, or to NULL if there is none. It needs the lock. */
static struct thread **link_to(qurt_thread_t id)
{
    struct thread **link = &threads;
    while (*link && (*link)->id != id)
        link = &(*link)->next;
    return link;
}

/* It needs the lock. */
static void remove_thread(struct thread *thread)
{
    *link_to(thread->id) = thread->next;
    free(thread);
}

/* Threads that QuRT did not make, such as the ones that run calls, are added at their first use. */
static struct thread *current_thread(void)
{
    if (!this_thread)
        this_thread = add_thread((struct thread){.priority = FASTRPC_PRIORITY, .name = "fastrpc"});
    return this_thread;
}

static bool is_priority(unsigned priority)
{
    return priority >= 1 && priority <= LOWEST_PRIORITY;
}

void qurt_thread_attr_init(qurt_thread_attr_t *attr)
{
    *attr = (qurt_thread_attr_t){.priority = QURT_THREAD_ATTR_PRIORITY_DEFAULT};
}

void qurt_thread_attr_set_name(qurt_thread_attr_t *attr, const char *name)
{
    snprintf(attr->name, sizeof attr->name, "%s", name);
}

void qurt_thread_attr_set_priority(qurt_thread_attr_t *attr, unsigned short priority)
{
    attr->priority = priority;
}

void qurt_thread_attr_set_stack_addr(qurt_thread_attr_t *attr, void *stack)
{
    attr->stack_addr = stack;
}

void qurt_thread_attr_set_stack_size(qurt_thread_attr_t *attr, unsigned int size_bytes)
{
    attr->stack_size = size_bytes;
}

void qurt_thread_attr_set_autostack(qurt_thread_attr_t *attr, unsigned short autostack)
{
    (void)attr, (void)autostack;
}

/* A join must come after the thread's other destructors, which give back its locks and report its
 * DMA. They run in no fixed order, so this one has itself called again in a second round.
 */
static void end_thread(void *ending)
{
    struct thread *thread = ending;
    if (!thread->is_ending) {
        thread->is_ending = true;
        pthread_setspecific(thread_end, thread);
        return;
    }
    this_thread = NULL; /* Whoever joins it frees it. */
    pthread_mutex_lock(&lock);
    thread->has_ended = true;
    pthread_cond_broadcast(&thread_ended);
    pthread_mutex_unlock(&lock);
}

static void watch_thread_ends(void)
{
    pthread_key_create(&thread_end, end_thread);
}

static void *run_thread(void *thread)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_thread_ends);
    pthread_setspecific(thread_end, thread);
    this_thread = thread;
    prctl(PR_SET_NAME, this_thread->name);
    this_thread->run(this_thread->argument);
    qurt_thread_exit(QURT_EOK);
}

static bool start_thread(struct thread *thread, size_t stack_bytes)
{
    pthread_attr_t attr;
    pthread_t unused;
    pthread_attr_init(&attr);
    pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
    pthread_attr_setguardsize(&attr, GUARD_BYTES);
    return pthread_attr_setstacksize(&attr, stack_bytes + EXTRA_STACK_BYTES) == 0 &&
           pthread_create(&unused, &attr, run_thread, thread) == 0;
}

int qurt_thread_create(qurt_thread_t *id, qurt_thread_attr_t *attr, void (*run)(void *),
                       void *argument)
{
    if (!attr->stack_addr || attr->stack_size == 0 || !is_priority(attr->priority))
        return QURT_EFATAL;
    /* A device would write all over this range. */
    if (!access_check(ACCESS_STORE, attr->stack_addr, attr->stack_size, CALLER))
        return QURT_EFATAL;
    struct thread *thread = add_thread((struct thread){
        .priority = attr->priority, .joinable = true, .run = run, .argument = argument});
    memcpy(thread->name, attr->name, sizeof thread->name - 1);
    *id = thread->id;
    if (start_thread(thread, attr->stack_size))
        return QURT_EOK;
    pthread_mutex_lock(&lock);
    remove_thread(thread);
    pthread_mutex_unlock(&lock);
    return QURT_EFATAL;
}

void qurt_thread_exit(int status)
{
    current_thread()->exit_status = status;
    pthread_exit(NULL);
}

int qurt_thread_join(qurt_thread_t id, int *status)
{
    pthread_mutex_lock(&lock);
    struct thread *thread = *link_to(id);
    bool joins = thread && thread->joinable && thread != this_thread;
    if (joins) {
        thread->joinable = false;
        while (!thread->has_ended)
            pthread_cond_wait(&thread_ended, &lock);
        if (status)
            *status = thread->exit_status;
        remove_thread(thread);
    }
    pthread_mutex_unlock(&lock);
    return joins ? QURT_EOK : QURT_ENOTHREAD;
}

qurt_thread_t qurt_thread_get_id(void)
{
    return current_thread()->id;
}

void qurt_thread_get_name(char *name, unsigned char capacity)
{
    snprintf(name, capacity, "%s", current_thread()->name);
}

int qurt_thread_get_priority(qurt_thread_t id)
{
    pthread_mutex_lock(&lock);
    struct thread *thread = *link_to(id);
    int priority = thread ? thread->priority : QURT_EFATAL;
    pthread_mutex_unlock(&lock);
    return priority;
}

int qurt_thread_set_priority(qurt_thread_t id, unsigned short priority)
{
    if (!is_priority(priority))
        return QURT_EINVALID;
    pthread_mutex_lock(&lock);
    struct thread *thread = *link_to(id);
    if (thread)
        thread->priority = priority;
    pthread_mutex_unlock(&lock);
    return thread ? QURT_EOK : QURT_ENOTHREAD;
}

int qurt_tls_create_key(int *key, void (*destructor)(void *))
{
    return pthread_key_create((pthread_key_t *)key, destructor) == 0 ? QURT_EOK : QURT_EMEM;
}

int qurt_tls_delete_key(int key)
{
    return pthread_key_delete(key) == 0 ? QURT_EOK : QURT_EINVALID;
}

int qurt_tls_set_specific(int key, const void *value)
{
    return pthread_setspecific(key, value) == 0 ? QURT_EOK : QURT_EINVALID;
}

void *qurt_tls_get_specific(int key)
{
    return pthread_getspecific(key);
}
