/* QuRT's pipes: a ring of words, with one semaphore for its empty slots and one for its full. */

#include <qurt_error.h>
#include <qurt_pipe.h>

void qurt_pipe_attr_init(qurt_pipe_attr_t *attr)
{
    *attr = (qurt_pipe_attr_t){0};
}

void qurt_pipe_attr_set_buffer(qurt_pipe_attr_t *attr, qurt_pipe_data_t *buffer)
{
    attr->buffer = buffer;
}

void qurt_pipe_attr_set_buffer_partition(qurt_pipe_attr_t *attr, unsigned char partition)
{
    (void)attr, (void)partition; /* All memory is alike here. */
}

void qurt_pipe_attr_set_elements(qurt_pipe_attr_t *attr, unsigned int elements)
{
    attr->elements = elements;
}

int qurt_pipe_init(qurt_pipe_t *pipe, qurt_pipe_attr_t *attr)
{
    if (!attr->buffer || attr->elements == 0)
        return QURT_EINVALID;
    *pipe = (qurt_pipe_t){.attr = *attr, .empty_slots = {attr->elements}};
    return QURT_EOK;
}

void qurt_pipe_destroy(qurt_pipe_t *pipe)
{
    (void)pipe; /* The buffer is the caller's. */
}

static void fill_slot(qurt_pipe_t *pipe, qurt_pipe_data_t data)
{
    qurt_mutex_lock(&pipe->mutex);
    pipe->attr.buffer[pipe->send_index] = data;
    pipe->send_index = (pipe->send_index + 1) % pipe->attr.elements;
    qurt_mutex_unlock(&pipe->mutex);
    qurt_sem_up(&pipe->full_slots);
}

void qurt_pipe_send(qurt_pipe_t *pipe, qurt_pipe_data_t data)
{
    qurt_sem_down(&pipe->empty_slots);
    fill_slot(pipe, data);
}

int qurt_pipe_try_send(qurt_pipe_t *pipe, qurt_pipe_data_t data)
{
    int status = qurt_sem_try_down(&pipe->empty_slots);
    if (status == QURT_EOK)
        fill_slot(pipe, data);
    return status;
}

qurt_pipe_data_t qurt_pipe_receive(qurt_pipe_t *pipe)
{
    qurt_sem_down(&pipe->full_slots);
    qurt_mutex_lock(&pipe->mutex);
    qurt_pipe_data_t data = pipe->attr.buffer[pipe->receive_index];
    pipe->receive_index = (pipe->receive_index + 1) % pipe->attr.elements;
    qurt_mutex_unlock(&pipe->mutex);
    qurt_sem_up(&pipe->empty_slots);
    return data;
}
