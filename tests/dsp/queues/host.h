/* What the scenarios of both host programs have in common. */
#pragma once

#include "check.h"
#include "dspqueue.h"

#include <sys/syscall.h>

enum { REF = DSPQUEUE_BUFFER_FLAG_REF, DEREF = DSPQUEUE_BUFFER_FLAG_DEREF };
enum { TO_OTHER_SIDE = DSPQUEUE_BUFFER_FLAG_FLUSH_SENDER | DSPQUEUE_BUFFER_FLAG_INVALIDATE_RECIPIENT };
#define FOREVER DSPQUEUE_TIMEOUT_NONE

#define CREATE(request_bytes, response_bytes, queue)                                               \
    dspqueue_create(CDSP, 0, request_bytes, response_bytes, NULL, NULL, NULL, queue)
#define SAY(queue, size) dspqueue_write_noblock(queue, 0, 0, NULL, size, zeros)
#define SEND(queue, ...)                                                                           \
    dspqueue_write_noblock(queue, 0, 1, &(struct dspqueue_buffer){__VA_ARGS__}, 0, NULL)
#define SKIP(queue, timeout_us) dspqueue_read(queue, NULL, 0, NULL, NULL, 0, NULL, NULL, timeout_us)
#define POLL_ONCE(queue) dspqueue_read_noblock(queue, NULL, 0, NULL, NULL, 0, NULL, NULL)

static const uint8_t zeros[65537];

static inline dspqueue_t created(uint32_t request_bytes, uint32_t response_bytes)
{
    dspqueue_t queue;
    GIVES(0, CREATE(request_bytes, response_bytes, &queue));
    return queue;
}

static inline uint64_t stat_of(dspqueue_t queue, enum dspqueue_stat stat)
{
    uint64_t value;
    GIVES(0, dspqueue_get_stat(queue, stat, &value));
    return value;
}

struct shared {
    char *bytes;
    int fd;
};

static inline struct shared mapped_page(void)
{
    char *bytes = ALLOC(PAGE);
    GIVES(0, MAP(rpcmem_to_fd(bytes), bytes, PAGE));
    return (struct shared){bytes, rpcmem_to_fd(bytes)};
}

static inline void release(struct shared page)
{
    GIVES(0, UNMAP(page.fd));
    rpcmem_free(page.bytes);
}

struct waiter {
    pthread_t thread;
    pid_t id;
    int (*call)(dspqueue_t);
    dspqueue_t queue;
    int status;
};

static inline void *wait_in_thread(void *argument)
{
    struct waiter *waiter = argument;
    __atomic_store_n(&waiter->id, gettid(), __ATOMIC_SEQ_CST);
    waiter->status = waiter->call(waiter->queue);
    return NULL;
}

/* The futexes of mutexes are private, so a thread in a shared one waits on its queue. */
static inline int waits_on_queue(pid_t thread)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", thread);
    FILE *file = fopen(path, "r");
    long number = 0;
    unsigned long address, operation = 1;
    if (file) {
        if (fscanf(file, "%ld %lx %lx", &number, &address, &operation) != 3)
            number = 0;
        fclose(file);
    }
    return number == SYS_futex && operation == 0;
}

/* Returns once another thread is waiting in `call`. */
static inline struct waiter *waiting_in(int (*call)(dspqueue_t), dspqueue_t queue)
{
    struct waiter *waiter = calloc(1, sizeof *waiter);
    *waiter = (struct waiter){.call = call, .queue = queue};
    pthread_create(&waiter->thread, NULL, wait_in_thread, waiter);
    while (!waits_on_queue(__atomic_load_n(&waiter->id, __ATOMIC_SEQ_CST)))
        usleep(1000);
    return waiter;
}

static inline int status_of(struct waiter *waiter)
{
    pthread_join(waiter->thread, NULL);
    return waiter->status;
}

static inline int read_forever(dspqueue_t queue)
{
    return SKIP(queue, FOREVER);
}

static inline int peek_forever(dspqueue_t queue)
{
    return dspqueue_peek(queue, NULL, NULL, NULL, FOREVER);
}

static inline int write_forever(dspqueue_t queue)
{
    return dspqueue_write(queue, 0, 0, NULL, 8, zeros, FOREVER);
}
