/* QuRT's threads. A smaller number is a higher priority. */
#ifndef HTPSIM_QURT_THREAD_H
#define HTPSIM_QURT_THREAD_H

#include "qurt_error.h"
#include "qurt_timer.h" /* Open code calls `qurt_sleep` with only this header. */
#include "qurt_types.h"

#ifdef __cplusplus
extern "C" {
#endif

#define QURT_THREAD_ATTR_NAME_MAXLEN 16
#define QURT_THREAD_ATTR_PRIORITY_DEFAULT 255
#define QURT_MAX_HTHREAD_LIMIT 8 /* Assumed: the most hardware threads of any chip. */

/* Halide declares this structure itself, so the fields that htpsim reads lie where it has them. */
typedef struct {
    char name[QURT_THREAD_ATTR_NAME_MAXLEN];
    unsigned short unused_before_priority;
    unsigned short priority;
    unsigned int unused_after_priority;
    unsigned int stack_size;
    void *stack_addr;
} qurt_thread_attr_t;

void qurt_thread_attr_init(qurt_thread_attr_t *attr);
void qurt_thread_attr_set_name(qurt_thread_attr_t *attr, const char *name);
void qurt_thread_attr_set_priority(qurt_thread_attr_t *attr, unsigned short priority);

/* A thread must be given a stack. It runs on another, because x86 code needs more room. */
void qurt_thread_attr_set_stack_addr(qurt_thread_attr_t *attr, void *stack);
void qurt_thread_attr_set_stack_size(qurt_thread_attr_t *attr, unsigned int size_bytes);

/* Assumed: the value, and that it only lets the stack grow, as each thread's here has room to. */
#define QURT_THREAD_AUTOSTACK_ENABLED 1
void qurt_thread_attr_set_autostack(qurt_thread_attr_t *attr, unsigned short autostack);

int qurt_thread_create(qurt_thread_t *thread, qurt_thread_attr_t *attr, void (*run)(void *),
                       void *argument);
int qurt_thread_join(qurt_thread_t thread, int *status);
void qurt_thread_exit(int status) __attribute__((noreturn));

qurt_thread_t qurt_thread_get_id(void);
void qurt_thread_get_name(char *name, unsigned char capacity);
int qurt_thread_get_priority(qurt_thread_t thread);
int qurt_thread_set_priority(qurt_thread_t thread, unsigned short priority);

#ifdef __cplusplus
}
#endif

#endif
