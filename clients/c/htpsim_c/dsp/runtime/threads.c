#include "dsp/runtime/threads.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shared/text.h"

enum {
    SIGNAL_STACK_BYTES = 64 << 10,
    /* Far more than a DSP's thread has, because x86 keeps most vectors on the stack. */
    STACK_BYTES = 8 << 20,
    GUARD_BYTES = 1 << 20,
};

struct start {
    void *(*run)(void *);
    void *argument;
};

__typeof__(pthread_create) __pthread_create; /* musl's `pthread_create` is a weak name for it. */

_Thread_local uint64_t thread_host_call;

static pthread_key_t signal_stack_key;

static void free_signal_stack(void *memory)
{
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    free(memory);
}

static void create_key(void)
{
    pthread_key_create(&signal_stack_key, free_signal_stack);
}

static void add_signal_stack(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    void *memory = or_die(malloc(SIGNAL_STACK_BYTES));
    pthread_setspecific(signal_stack_key, memory);
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = SIGNAL_STACK_BYTES}, NULL);
}

static void *run_with_signal_stack(void *given)
{
    struct start start = *(struct start *)given;
    free(given);
    add_signal_stack();
    return start.run(start.argument);
}

/* Every thread gets a stack for signals, so that even its own stack's overflow is reported. */
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *argument)
{
    struct start *start = malloc(sizeof *start);
    if (!start)
        return EAGAIN;
    *start = (struct start){run, argument};
    int error = __pthread_create(thread, attributes, run_with_signal_stack, start);
    if (error)
        free(start);
    return error;
}

void threads_start(void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setguardsize(&attributes, GUARD_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    int error = pthread_create(&thread, &attributes, run, argument);
    if (error) {
        fprintf(stderr, "htpsim: the DSP process cannot start a thread: %s\n", strerror(error));
        abort();
    }
    pthread_attr_destroy(&attributes);
}

/* musl's `pthread_getattr_np` takes no lock and allocates nothing, so a signal handler may ask. */
struct stack_bounds threads_stack(void)
{
    pthread_attr_t attributes;
    void *low;
    size_t size_bytes;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &low, &size_bytes);
    return (struct stack_bounds){(uintptr_t)low, (uintptr_t)low + size_bytes};
}
