/* QuRT's pipes: queues of 64-bit words between threads, in a buffer of the caller's. */
#ifndef HTPSIM_QURT_PIPE_H
#define HTPSIM_QURT_PIPE_H

#include "qurt_mutex.h"
#include "qurt_sem.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef unsigned long long qurt_pipe_data_t;

typedef struct {
    qurt_pipe_data_t *buffer;
    unsigned int elements;
} qurt_pipe_attr_t;

typedef struct {
    qurt_pipe_attr_t attr;
    qurt_mutex_t mutex;
    qurt_sem_t empty_slots, full_slots;
    unsigned int send_index, receive_index;
} qurt_pipe_t;

#define QURT_PIPE_ATTR_MEM_PARTITION_RAM 0 /* Assumed. */

void qurt_pipe_attr_init(qurt_pipe_attr_t *attr);
void qurt_pipe_attr_set_buffer(qurt_pipe_attr_t *attr, qurt_pipe_data_t *buffer);
void qurt_pipe_attr_set_buffer_partition(qurt_pipe_attr_t *attr, unsigned char partition);
void qurt_pipe_attr_set_elements(qurt_pipe_attr_t *attr, unsigned int elements);

int qurt_pipe_init(qurt_pipe_t *pipe, qurt_pipe_attr_t *attr);
void qurt_pipe_destroy(qurt_pipe_t *pipe);
void qurt_pipe_send(qurt_pipe_t *pipe, qurt_pipe_data_t data);
int qurt_pipe_try_send(qurt_pipe_t *pipe, qurt_pipe_data_t data); /* Returns 0 if it sent. */
qurt_pipe_data_t qurt_pipe_receive(qurt_pipe_t *pipe);

#ifdef __cplusplus
}
#endif

#endif
