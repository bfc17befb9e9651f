/* A module that answers a queue's requests. */
#include "relay.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "AEEStdErr.h"
#include "commands.h"
#include "dspqueue.h"

enum { MOST_BUFFERS = 4, MOST_MESSAGE_BYTES = 256 };
enum { TO_HOST = DSPQUEUE_BUFFER_FLAG_FLUSH_SENDER | DSPQUEUE_BUFFER_FLAG_INVALIDATE_RECIPIENT };

static dspqueue_t queue;
static pthread_t thread;
static int has_thread;

/* A response gives back each reference that its request took, and mirrors its cache flags. */
static void add_one(struct dspqueue_buffer *buffer)
{
    unsigned char *bytes = buffer->ptr;
    for (uint32_t index = 0; bytes && index < buffer->size; index++)
        bytes[index]++;
    int referenced = buffer->flags & DSPQUEUE_BUFFER_FLAG_REF;
    buffer->flags = (buffer->flags & TO_HOST) | (referenced ? DSPQUEUE_BUFFER_FLAG_DEREF : 0);
}

static int serve(dspqueue_t from, int blocking)
{
    struct dspqueue_buffer buffers[MOST_BUFFERS];
    uint8_t message[MOST_MESSAGE_BYTES] = {ECHO};
    uint32_t flags, count, size;
    int status = blocking ? dspqueue_read(from, &flags, MOST_BUFFERS, &count, buffers,
                                          sizeof message, &size, message, DSPQUEUE_TIMEOUT_NONE)
                          : dspqueue_read_noblock(from, &flags, MOST_BUFFERS, &count, buffers,
                                                  sizeof message, &size, message);
    if (status)
        return status;
    if (message[0] == QUIT)
        return AEE_EINTERRUPTED;
    if (message[0] == DIE)
        abort();
    if (message[0] == OVERRUN)
        ((volatile char *)buffers[0].ptr)[buffers[0].size] = 1;
    if (message[0] == LATE_ECHO)
        usleep(100000);
    if (message[0] == WAKE_AND_ECHO)
        dspqueue_write_early_wakeup_noblock(from, 100, 0);
    for (uint32_t index = 0; index < count; index++)
        add_one(&buffers[index]);
    if (message[0] == FORGE)
        buffers[count++] = (struct dspqueue_buffer){.fd = 999};
    return dspqueue_write(from, 0, count, buffers, size, message, DSPQUEUE_TIMEOUT_NONE);
}

static void *serve_until_told(void *from)
{
    while (serve(from, 1) == AEE_SUCCESS)
        continue;
    return NULL;
}

static void on_packet(dspqueue_t from, AEEResult error, void *context)
{
    if (error || context != &queue)
        abort();
    while (serve(from, 0) == AEE_SUCCESS)
        continue;
}

int relay_open(const char *uri, remote_handle64 *handle)
{
    (void)uri;
    *handle = 1;
    return AEE_SUCCESS;
}

int relay_close(remote_handle64 handle)
{
    (void)handle;
    return AEE_SUCCESS;
}

AEEResult relay_start(remote_handle64 handle, uint64 queue_id, int reader)
{
    (void)handle;
    dspqueue_t imported;
    dspqueue_callback_t callback = reader == relay_BY_CALLBACK ? on_packet : NULL;
    int status = dspqueue_import(queue_id, callback, NULL, &queue, &imported);
    if (status)
        return status;
    queue = imported;
    has_thread = reader == relay_BY_THREAD;
    return has_thread ? pthread_create(&thread, NULL, serve_until_told, queue) : AEE_SUCCESS;
}

AEEResult relay_serve_one(remote_handle64 handle)
{
    (void)handle;
    return serve(queue, 0);
}

AEEResult relay_stop(remote_handle64 handle)
{
    (void)handle;
    if (has_thread)
        pthread_join(thread, NULL);
    return dspqueue_close(queue);
}
