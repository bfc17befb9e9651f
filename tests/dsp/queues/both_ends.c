/* A queue between this program and the module `relay`. */
#include "host.h"

#include <semaphore.h>

#include "commands.h"
#include "relay.h"

#define ON_DSP(code) (0x80000400 + (code))
#define ORDER(queue, command) dspqueue_write(queue, 0, 0, NULL, 1, (uint8_t[]){command}, FOREVER)

struct link {
    remote_handle64 handle;
    dspqueue_t queue;
    uint64_t id;
    int reader;
};

static struct link linked(dspqueue_t queue, int reader)
{
    struct link link = {.queue = queue, .reader = reader};
    GIVES(0, relay_open(relay_URI CDSP_DOMAIN, &link.handle));
    GIVES(0, dspqueue_export(queue, &link.id));
    GIVES(0, relay_start(link.handle, link.id, reader));
    return link;
}

static void unlink_both(struct link link)
{
    if (link.reader == relay_BY_THREAD)
        GIVES(0, ORDER(link.queue, QUIT));
    GIVES(0, relay_stop(link.handle));
    GIVES(0, dspqueue_close(link.queue));
    GIVES(0, relay_close(link.handle));
}

static void echo_with_buffers(int reader, uint32_t cache_flags)
{
    struct link link = linked(created(0, 0), reader);
    struct shared page = mapped_page();
    memset(page.bytes, 7, PAGE);
    struct dspqueue_buffer sent[] = {
        {.fd = page.fd, .offset = 128, .size = 16, .flags = REF | cache_flags},
        {.fd = page.fd, .flags = cache_flags},
    };
    GIVES(0, dspqueue_write(link.queue, 0, 2, sent, 6, (const uint8_t *)"\0hello", FOREVER));

    uint32_t flags, count, size;
    GIVES(0, dspqueue_peek(link.queue, &flags, &count, &size, FOREVER));
    HOLDS(count == 2 && size == 6);
    GIVES(8 + 2 * 24 + 8, stat_of(link.queue, DSPQUEUE_STAT_READ_QUEUE_BYTES));
    struct dspqueue_buffer got[2];
    uint8_t message[6];
    GIVES(0, dspqueue_read_noblock(link.queue, &flags, 2, &count, got, 6, &size, message));
    GIVES(DSPQUEUE_PACKET_FLAG_MESSAGE | DSPQUEUE_PACKET_FLAG_BUFFERS |
              DSPQUEUE_PACKET_FLAG_USER_READY,
          flags);
    HOLDS(count == 2 && size == 6 && memcmp(message, "\0hello", 6) == 0);
    HOLDS(got[0].ptr == page.bytes + 128 && got[0].size == 16 && got[0].flags & DEREF);
    HOLDS(got[1].ptr == page.bytes && got[1].size == PAGE);
    HOLDS(page.bytes[127] == 8 && page.bytes[128] == 9 && page.bytes[144] == 8);
    release(page);
    unlink_both(link);
}

SCENARIO(read_by_a_thread)
{
    echo_with_buffers(relay_BY_THREAD, TO_OTHER_SIDE);
}

SCENARIO(read_by_a_callback)
{
    echo_with_buffers(relay_BY_CALLBACK, TO_OTHER_SIDE);
}

enum { STREAMED = 200 };
static sem_t all_answered;

static uint32_t streamed_bytes(unsigned number)
{
    return 2 + number * 7 % 40;
}

static void take_answers(dspqueue_t queue, AEEResult error, void *answered)
{
    uint8_t message[64];
    uint32_t size;
    GIVES(0, error);
    while (dspqueue_read_noblock(queue, NULL, 0, NULL, NULL, sizeof message, &size, message) == 0) {
        unsigned number = (*(unsigned *)answered)++;
        HOLDS(size == streamed_bytes(number) && message[size - 1] == number);
        if (number == STREAMED - 1)
            sem_post(&all_answered);
    }
}

/* Both rings fill up and wrap many times, so each writer must wait for its reader. */
SCENARIO(a_stream_through_small_rings)
{
    unsigned answered = 0;
    dspqueue_t queue;
    sem_init(&all_answered, 0, 0);
    GIVES(0, dspqueue_create(CDSP, 0, 160, 128, take_answers, NULL, &answered, &queue));
    struct link link = linked(queue, relay_BY_THREAD);
    for (unsigned number = 0; number < STREAMED; number++) {
        uint8_t message[64] = {ECHO};
        message[streamed_bytes(number) - 1] = number;
        GIVES(0, dspqueue_write(queue, 0, 0, NULL, streamed_bytes(number), message, FOREVER));
    }
    sem_wait(&all_answered);
    unlink_both(link);
}

SCENARIO(the_dsps_close_lets_its_callback_finish)
{
    struct link link = linked(created(0, 0), relay_BY_CALLBACK);
    GIVES(0, ORDER(link.queue, LATE_ECHO));
    while (stat_of(link.queue, DSPQUEUE_STAT_WRITE_QUEUE_PACKETS))
        usleep(1000);
    GIVES(0, relay_stop(link.handle));
    GIVES(0, POLL_ONCE(link.queue));
    GIVES(0, dspqueue_close(link.queue) || relay_close(link.handle));
}

static sem_t called_back;

static struct link linked_with(dspqueue_callback_t on_packet, dspqueue_callback_t on_error)
{
    dspqueue_t queue;
    sem_init(&called_back, 0, 0);
    GIVES(0, dspqueue_create(CDSP, 0, 24, 0, on_packet, on_error, &called_back, &queue));
    return linked(queue, relay_BY_HAND);
}

static void announce(dspqueue_t queue, AEEResult error, void *semaphore)
{
    (void)queue, (void)error;
    sem_post(semaphore);
}

/* No DSP code reads the full ring, so only the close ends the wait. */
static void wait_and_then_read(dspqueue_t queue, AEEResult error, void *semaphore)
{
    GIVES(0, SAY(queue, 0) || SAY(queue, 0));
    announce(queue, error, semaphore);
    GIVES(AEE_EINTERRUPTED, write_forever(queue));
    GIVES(0, POLL_ONCE(queue));
    GIVES(AEE_EWOULDBLOCK, POLL_ONCE(queue));
}

SCENARIO(the_hosts_close_lets_its_callback_finish)
{
    struct link link = linked_with(wait_and_then_read, NULL);
    GIVES(0, SAY(link.queue, 0) || relay_serve_one(link.handle));
    sem_wait(&called_back);
    unlink_both(link);
}

SCENARIO(a_refused_close_leaves_the_callback_running)
{
    struct link link = linked_with(announce, NULL);
    GIVES(AEE_EBADPARM, dspqueue_close(link.queue)); // free-while-in-use
    GIVES(0, SAY(link.queue, 0) || relay_serve_one(link.handle));
    sem_wait(&called_back);
    unlink_both(link);
}

SCENARIO(a_packet_never_wraps)
{
    struct link link = linked(created(64, 0), relay_BY_HAND);
    GIVES(0, SAY(link.queue, 24) || relay_serve_one(link.handle));
    GIVES(0, stat_of(link.queue, DSPQUEUE_STAT_WRITE_QUEUE_BYTES));
    GIVES(AEE_EWOULDBLOCK, SAY(link.queue, 32));
    GIVES(AEE_EEXPIRED, dspqueue_write(link.queue, 0, 0, NULL, 32, zeros, 0)); // bad-argument
    GIVES(0, SAY(link.queue, 24));
    unlink_both(link);
}

SCENARIO(a_read_skips_an_early_wakeup)
{
    struct link link = linked(created(0, 0), relay_BY_HAND);
    uint32_t flags;
    GIVES(0, dspqueue_write_early_wakeup_noblock(link.queue, 0, 0));
    GIVES(AEE_EWOULDBLOCK, relay_serve_one(link.handle));
    GIVES(0, ORDER(link.queue, WAKE_AND_ECHO) || relay_serve_one(link.handle));
    GIVES(0, dspqueue_peek_noblock(link.queue, &flags, NULL, NULL));
    HOLDS(flags & DSPQUEUE_PACKET_FLAG_WAKEUP);
    GIVES(0, dspqueue_read_noblock(link.queue, &flags, 0, NULL, NULL, 0, NULL, NULL));
    HOLDS(!(flags & DSPQUEUE_PACKET_FLAG_WAKEUP));
    GIVES(AEE_EWOULDBLOCK, POLL_ONCE(link.queue));
    unlink_both(link);
}

SCENARIO(a_reader_with_too_little_room)
{
    struct link link = linked(created(0, 0), relay_BY_HAND);
    uint8_t message[9];
    GIVES(0, SAY(link.queue, 9) || relay_serve_one(link.handle));
    GIVES(AEE_EBADPARM, dspqueue_read(link.queue, 0, 0, 0, 0, 8, 0, message, 0)); // bad-argument
    GIVES(0, dspqueue_read(link.queue, NULL, 0, NULL, NULL, 9, NULL, message, 0));
    unlink_both(link);
}

SCENARIO(the_dsp_closes_first)
{
    struct link link = linked(created(0, 0), relay_BY_HAND);
    GIVES(AEE_EBADPARM, dspqueue_close(link.queue)); // free-while-in-use
    GIVES(0, relay_stop(link.handle) || relay_start(link.handle, link.id, relay_BY_HAND));
    unlink_both(link);
}

SCENARIO(unread_packets_at_the_end_are_no_mistake)
{
    struct link link = linked(created(0, 0), relay_BY_HAND);
    struct shared answered = mapped_page(), unread = mapped_page();
    GIVES(0, SEND(link.queue, .fd = answered.fd) || relay_serve_one(link.handle));
    release(answered);
    GIVES(0, SEND(link.queue, .fd = unread.fd) || relay_stop(link.handle));
    release(unread);
    GIVES(0, dspqueue_close(link.queue) || relay_close(link.handle));
}

SCENARIO(unmapped_before_the_response_is_read)
{
    struct link link = linked(created(0, 0), relay_BY_HAND);
    struct shared page = mapped_page();
    struct dspqueue_buffer got;
    GIVES(0, SEND(link.queue, .fd = page.fd) || relay_serve_one(link.handle));
    release(page);
    GIVES(AEE_ENOSUCHMAP, dspqueue_read(link.queue, 0, 1, 0, &got, 0, 0, 0, 0)); // not-mapped
    unlink_both(link);
}

/* The scenarios that follow have tests of their own. */

SCENARIO(own_unmapped_while_queued)
{
    struct link link = linked(created(0, 0), relay_BY_HAND);
    struct shared page = mapped_page();
    GIVES(0, SEND(link.queue, .fd = page.fd));
    int refused = UNMAP(page.fd);
    GIVES(refused ? 0 : ON_DSP(AEE_ENOSUCHMAP), relay_serve_one(link.handle));
    if (refused)
        GIVES(0, UNMAP(page.fd));
    rpcmem_free(page.bytes);
    unlink_both(link);
}

SCENARIO(own_mistakes_on_the_dsp)
{
    struct link link = linked(created(0, 0), relay_BY_HAND);
    GIVES(ON_DSP(AEE_EITEMBUSY), relay_start(link.handle, link.id, relay_BY_HAND));
    GIVES(ON_DSP(AEE_EBADPARM), relay_start(link.handle, (uint32_t)link.id, relay_BY_HAND));
    GIVES(0, ORDER(link.queue, FORGE));
    GIVES(ON_DSP(AEE_ENOSUCHMAP), relay_serve_one(link.handle));
    unlink_both(link);
}

SCENARIO(own_left_imported)
{
    struct link link = linked(created(0, 0), relay_BY_HAND);
    GIVES(0, relay_close(link.handle) || dspqueue_close(link.queue));
}

SCENARIO(own_overrun)
{
    struct link link = linked(created(0, 0), relay_BY_THREAD);
    struct shared page = mapped_page();
    struct dspqueue_buffer whole = {.fd = page.fd};
    GIVES(0, dspqueue_write(link.queue, 0, 1, &whole, 1, (uint8_t[]){OVERRUN}, FOREVER));
    SKIP(link.queue, FOREVER);
}

SCENARIO(own_without_cache_flags)
{
    struct link link = linked(created(0, 0), relay_BY_THREAD);
    struct shared page = mapped_page();
    page.bytes[0] = 7;
    GIVES(0, SEND(link.queue, .fd = page.fd) || SKIP(link.queue, FOREVER));
    GIVES(7, page.bytes[0]);
    release(page);
    unlink_both(link);
}

static sem_t error_seen;

static void wait_for_the_error(dspqueue_t queue, AEEResult error, void *semaphore)
{
    announce(queue, error, semaphore);
    sem_wait(&error_seen);
}

static void see_the_error(dspqueue_t queue, AEEResult error, void *context)
{
    (void)queue, (void)context;
    GIVES(AEE_ENOSUCH, error);
    sem_post(&error_seen);
    sem_post(&called_back);
}

SCENARIO(own_crash_during_a_callback)
{
    sem_init(&error_seen, 0, 0);
    struct link link = linked_with(wait_for_the_error, see_the_error);
    GIVES(0, SAY(link.queue, 0) || relay_serve_one(link.handle));
    sem_wait(&called_back);
    GIVES(0, ORDER(link.queue, DIE));
    HOLDS(relay_serve_one(link.handle));
    sem_wait(&called_back);
    GIVES(0, dspqueue_close(link.queue));
}

/* The loop of ggml-org/llama.cpp#26123, which exits with the code that its read gets. */
static void decode_until_a_read_fails(int fatal_request)
{
    struct link link = linked(created(0, 0), relay_BY_THREAD);
    for (int request = 1;; request++) {
        GIVES(0, ORDER(link.queue, request == fatal_request ? DIE : ECHO));
        int status;
        while ((status = SKIP(link.queue, 1000000)) == AEE_EEXPIRED)
            continue;
        if (status)
            exit(status);
    }
}

SCENARIO(own_crash_in_mid_run)
{
    decode_until_a_read_fails(3);
}

SCENARIO(own_restart_in_mid_run)
{
    decode_until_a_read_fails(0);
}
