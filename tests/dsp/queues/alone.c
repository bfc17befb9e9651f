/* The host's end of a queue that no DSP code has imported. */
#include "host.h"

#include <semaphore.h>
#include <time.h>

SCENARIO(creation)
{
    dspqueue_t queue, many[64];
    GIVES(AEE_EBADPARM, CREATE(0, 0, NULL));                                     // bad-argument
    GIVES(AEE_EBADPARM, CREATE(16 * MIB + 1, 0, &queue));                        // bad-argument
    GIVES(AEE_EBADPARM, CREATE(0, 16 * MIB + 1, &queue));                        // bad-argument
    GIVES(AEE_EBADPARM, dspqueue_create(CDSP, 1, 0, 0, NULL, NULL, 0, &queue));  // bad-argument
    GIVES(AEE_EBADPARM, dspqueue_create(32, 0, 0, 0, NULL, NULL, NULL, &queue)); // bad-argument
    HOLDS(queue == NULL);
    GIVES(AEE_EBADPARM, SAY(queue, 1));          // bad-argument
    GIVES(AEE_EBADPARM, dspqueue_close(queue));  // bad-argument
    GIVES(AEE_EUNSUPPORTED, dspqueue_request(NULL)); // unsupported-call
    GIVES(0, dspqueue_close(created(16 * MIB, 16 * MIB)));
    for (int index = 0; index < 64; index++)
        many[index] = created(0, 0);
    GIVES(AEE_EBADPARM, CREATE(0, 0, &queue)); // bad-argument
    for (int index = 0; index < 64; index++)
        GIVES(0, dspqueue_close(many[index]));
}

SCENARIO(a_queue_keeps_its_session_open)
{
    remote_handle64 handle = probe();
    dspqueue_t queue = created(0, 0);
    GIVES(0, remote_handle64_close(handle));
    release(mapped_page());
    GIVES(0, dspqueue_close(queue));
    GIVES(AEE_ENOTINITIALIZED, UNMAP(3)); // no-session
}

SCENARIO(after_the_close)
{
    dspqueue_t queue = created(0, 0);
    uint64_t id;
    GIVES(0, dspqueue_close(queue));
    GIVES(AEE_EFAILED, SAY(queue, 1));              // use-after-free
    GIVES(AEE_EFAILED, POLL_ONCE(queue));           // use-after-free
    GIVES(AEE_EFAILED, dspqueue_export(queue, &id)); // use-after-free
    GIVES(AEE_EFAILED, dspqueue_close(queue));      // double-free
}

SCENARIO(never_closed)
{
    dspqueue_t queue;
    GIVES(0, CREATE(0, 0, &queue)); // leak
}

SCENARIO(packet_limits)
{
    dspqueue_t queue = created(MIB, 0), small = created(64, 0);
    struct shared page = mapped_page();
    struct dspqueue_buffer buffers[65];
    for (int index = 0; index < 65; index++)
        buffers[index] = (struct dspqueue_buffer){.fd = page.fd};
    GIVES(0, dspqueue_write_noblock(queue, 0, 64, buffers, 65536, zeros));
    GIVES(AEE_EBADPARM, dspqueue_write_noblock(queue, 0, 65, buffers, 0, NULL)); // bad-argument
    GIVES(AEE_EBADPARM, dspqueue_write_noblock(queue, 0, 1, NULL, 0, NULL));     // bad-argument
    GIVES(AEE_EBADPARM, dspqueue_write_noblock(queue, 0, 0, NULL, 1, NULL));     // bad-argument
    GIVES(AEE_EBADPARM, SAY(queue, 65537));                                      // bad-argument
    GIVES(AEE_EBADPARM, SAY(small, 49));                                         // bad-argument
    GIVES(0, SAY(small, 48));
    GIVES(1, stat_of(queue, DSPQUEUE_STAT_WRITE_QUEUE_PACKETS));
    GIVES(8 + 64 * 24 + 65536, stat_of(queue, DSPQUEUE_STAT_WRITE_QUEUE_BYTES));
    GIVES(0, stat_of(queue, DSPQUEUE_STAT_READ_QUEUE_PACKETS));
    GIVES(AEE_EBADPARM, dspqueue_get_stat(queue, 8, &(uint64_t){0})); // bad-argument
    release(page);
    GIVES(0, dspqueue_close(small) || dspqueue_close(queue));
}

static long now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

SCENARIO(full_and_empty)
{
    dspqueue_t queue = created(40, 0);
    GIVES(0, SAY(queue, 1) || SAY(queue, 8));
    GIVES(AEE_EWOULDBLOCK, SAY(queue, 0));
    GIVES(AEE_EWOULDBLOCK, dspqueue_write_early_wakeup_noblock(queue, 0, 0));
    GIVES(AEE_EWOULDBLOCK, dspqueue_peek_noblock(queue, NULL, NULL, NULL));
    for (int poll = 0; poll < 100000; poll++)
        GIVES(AEE_EWOULDBLOCK, POLL_ONCE(queue));
    GIVES(AEE_EEXPIRED, SKIP(queue, 0));
    long started_us = now_us();
    GIVES(AEE_EEXPIRED, SKIP(queue, 10000));
    GIVES(AEE_EEXPIRED, dspqueue_peek(queue, NULL, NULL, NULL, 10000));
    GIVES(AEE_EEXPIRED, dspqueue_write(queue, 0, 0, NULL, 0, NULL, 10000));
    HOLDS(now_us() - started_us >= 30000);
    GIVES(0, dspqueue_close(queue));
}

SCENARIO(buffers_must_be_mapped)
{
    dspqueue_t queue = created(0, 0);
    char *unmapped = ALLOC(PAGE);
    struct shared page = mapped_page();
    GIVES(AEE_ENOSUCHMAP, SEND(queue, .fd = rpcmem_to_fd(unmapped))); // not-mapped
    GIVES(0, SEND(queue, .fd = page.fd, .offset = PAGE - 1, .size = 1));
    GIVES(AEE_EBADPARM, SEND(queue, .fd = page.fd, .offset = PAGE, .size = 1)); // out-of-bounds
    GIVES(AEE_EBADPARM, SEND(queue, .fd = page.fd, .offset = -1, .size = 2));   // out-of-bounds
    GIVES(AEE_EBADPARM, SEND(queue, .fd = page.fd, .offset = 8));               // bad-argument
    release(page);
    GIVES(AEE_ENOSUCHMAP, SEND(queue, .fd = page.fd)); // not-mapped
    GIVES(1, stat_of(queue, DSPQUEUE_STAT_WRITE_QUEUE_PACKETS));
    rpcmem_free(unmapped);
    GIVES(0, dspqueue_close(queue));
}

SCENARIO(references)
{
    dspqueue_t queue = created(0, 0);
    struct shared page = mapped_page();
    GIVES(AEE_EBADPARM, SEND(queue, .fd = page.fd, .flags = DEREF));       // bad-argument
    GIVES(AEE_EBADPARM, SEND(queue, .fd = page.fd, .flags = REF | DEREF)); // bad-argument
    struct dspqueue_buffer pair[] = {{.fd = page.fd, .flags = REF}, {.fd = 999}};
    GIVES(AEE_ENOSUCHMAP, dspqueue_write_noblock(queue, 0, 2, pair, 0, NULL)); // not-mapped
    for (int count = 0; count < 2; count++)
        GIVES(0, SEND(queue, .fd = page.fd, .flags = REF));
    GIVES(0, SEND(queue, .fd = page.fd, .flags = DEREF));
    GIVES(AEE_EBADPARM, UNMAP(page.fd)); // free-while-in-use
    GIVES(0, SEND(queue, .fd = page.fd, .flags = DEREF));
    release(page);
    GIVES(0, dspqueue_close(queue));
}

SCENARIO(a_close_interrupts_waiters)
{
    dspqueue_t queue = created(24, 0);
    GIVES(0, SAY(queue, 8));
    struct waiter *reader = waiting_in(read_forever, queue);
    struct waiter *writer = waiting_in(write_forever, queue);
    GIVES(0, dspqueue_close(queue));
    GIVES(AEE_EINTERRUPTED, status_of(reader));
    GIVES(AEE_EINTERRUPTED, status_of(writer));
}

SCENARIO(a_child_has_no_queue)
{
    dspqueue_t queue = created(0, 0);
    if (fork() == 0) {
        GIVES(AEE_EFAILED, SAY(queue, 1)); // wrong-process
        _exit(0);
    }
    GIVES(0, waited());
    GIVES(0, dspqueue_close(queue));
}

static sem_t called_back;
static int reported_error;

static void on_error(dspqueue_t queue, AEEResult error, void *context)
{
    HOLDS(context == &called_back);
    reported_error = error;
    GIVES(AEE_ERPC, dspqueue_close(queue));
    sem_post(context);
}

/* The scenarios that follow have tests of their own. */

static void never_called(dspqueue_t queue, AEEResult error, void *context)
{
    (void)queue, (void)error, (void)context;
    abort();
}

SCENARIO(own_blocking_read_with_a_callback)
{
    dspqueue_t queue;
    GIVES(0, dspqueue_create(CDSP, 0, 0, 0, never_called, never_called, NULL, &queue));
    GIVES(AEE_EWOULDBLOCK, POLL_ONCE(queue));
    int status = SKIP(queue, 1000);
    GIVES(0, dspqueue_close(queue));
    exit(status);
}

static void lose_queue(void (*end_session)(void), int error)
{
    dspqueue_t queue;
    sem_init(&called_back, 0, 0);
    GIVES(0, dspqueue_create(CDSP, 0, 24, 0, NULL, on_error, &called_back, &queue));
    GIVES(0, SAY(queue, 8));
    struct waiter *waiters[] = {waiting_in(read_forever, queue), waiting_in(read_forever, queue),
                                waiting_in(peek_forever, queue), waiting_in(write_forever, queue)};
    end_session();
    for (int index = 0; index < 4; index++)
        GIVES(AEE_EINTERRUPTED, status_of(waiters[index]));
    sem_wait(&called_back);
    GIVES(error, reported_error);
    GIVES(0, dspqueue_close(queue));
}

static void kill_session(void)
{
    GIVES(0, SESSION(FASTRPC_REMOTE_PROCESS_KILL, CDSP));
}

static void meet_the_fault(void)
{
    rpcmem_free(ALLOC(PAGE));
}

SCENARIO(lost_to_a_kill)
{
    lose_queue(kill_session, AEE_ENOSUCH);
}

SCENARIO(lost_to_a_restart)
{
    lose_queue(meet_the_fault, AEE_ECONNRESET);
}

SCENARIO(lost_and_used_again)
{
    dspqueue_t queue = created(0, 0);
    kill_session();
    GIVES(0, SAY(queue, 1));
    GIVES(AEE_EINTERRUPTED, SKIP(queue, FOREVER));
    GIVES(AEE_EWOULDBLOCK, POLL_ONCE(queue));
    GIVES(0, dspqueue_close(queue));
    GIVES(0, dspqueue_close(created(0, 0)));
}

SCENARIO(lost_with_its_closed_session)
{
    struct waiter *reader = waiting_in(read_forever, created(0, 0));
    GIVES(0, SESSION(FASTRPC_SESSION_CLOSE, CDSP));
    GIVES(AEE_EINTERRUPTED, status_of(reader));
}

SCENARIO(lost_write)
{
    dspqueue_t queue = created(0, 0);
    GIVES(0, SAY(queue, 1));
    GIVES(AEE_EFAILED, SAY(queue, 1));
    GIVES(1, stat_of(queue, DSPQUEUE_STAT_WRITE_QUEUE_PACKETS));
    GIVES(0, dspqueue_close(queue));
}
