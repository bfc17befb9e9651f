/* Calls that are made while another thread's invoke is under way. */
#include "check.h"

#include <sys/resource.h>

/* An invoke on a thread of its own, whose kernel polls `flags` until it is told to return. */
struct poller {
    remote_handle64 handle;
    int method;
    char *flags;
    int fd; /* For POLL_MAPPED, which reaches the flags through a mapping. */
    int status;
    pthread_t thread;
};

static void *invoke_and_wait(void *poller);

static void begin(struct poller *poller)
{
    GIVES(0, pthread_create(&poller->thread, NULL, invoke_and_wait, poller));
    while (!__atomic_load_n(&poller->flags[0], __ATOMIC_ACQUIRE))
        usleep(500);
}

static int joined(struct poller *poller)
{
    GIVES(0, pthread_join(poller->thread, NULL));
    return poller->status;
}

static int finish(struct poller *poller)
{
    __atomic_store_n(&poller->flags[1], 42, __ATOMIC_RELEASE);
    return joined(poller);
}

static void poll_beside_other_calls(int method, char *flags)
{
    struct poller poller = {.handle = probe(), .method = method, .flags = flags};
    begin(&poller);
    char *other = ALLOC(PAGE), byte = 0;
    HOLDS(rpcmem_to_fd(other) >= 0);
    other[0] = 5;
    HOLDS(PASS(poller.handle, COPY, other, &byte, 1) == 0 && byte == 5);
    rpcmem_free(other);
    HOLDS(finish(&poller) == 0 && flags[2] == 42);
    GIVES(0, remote_handle64_close(poller.handle));
}

SCENARIO(a_kernel_may_poll_a_flag)
{
    for (int method = POLL; method <= POLL_RAW; method++) {
        char *flags = ALLOC(PAGE);
        poll_beside_other_calls(method, flags);
        rpcmem_free(flags);
    }
    for (unsigned sealing = 0; sealing <= MFD_ALLOW_SEALING; sealing += MFD_ALLOW_SEALING) {
        struct memfd own = new_memfd(PAGE, sealing);
        remote_register_buf(own.bytes, PAGE, own.fd);
        poll_beside_other_calls(POLL, own.bytes);
        remote_register_buf(own.bytes, PAGE, -1);
    }
}

static struct poller polling(int method)
{
    char *flags = ALLOC(PAGE);
    return (struct poller){probe(), method, flags, rpcmem_to_fd(flags), 0, 0};
}

static void clean_up(struct poller *poller)
{
    GIVES(0, remote_handle64_close(poller->handle));
    rpcmem_free(poller->flags);
}

SCENARIO(freeing_an_argument_mid_call)
{
    struct poller poller = polling(POLL);
    char *alias = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, poller.fd, 0);
    begin(&poller);
    rpcmem_free(poller.flags); // free-while-in-use
    alias[1] = 42;             /* As on a device, the DSP still has the pages. */
    HOLDS(joined(&poller) == 0 && alias[2] == 42);
    remote_handle64_close(poller.handle);
}

SCENARIO(unmapping_what_a_kernel_uses)
{
    for (int method = POLL; method <= POLL_MAPPED; method += POLL_MAPPED - POLL) {
        struct poller poller = polling(method);
        GIVES(0, MAP(poller.fd, poller.flags, PAGE));
        begin(&poller);
        if (method == POLL)
            GIVES(AEE_EFAILED, UNMAP(poller.fd)); // free-while-in-use
        else
            GIVES(AEE_EFAILED, UNMAP(poller.fd)); // free-while-in-use
        GIVES(0, finish(&poller));
        GIVES(0, UNMAP(poller.fd));
        clean_up(&poller);
    }
}

SCENARIO(closing_a_handle_mid_call)
{
    struct poller poller = polling(POLL);
    begin(&poller);
    GIVES(AEE_EFAILED, remote_handle64_close(poller.handle)); // free-while-in-use
    GIVES(0, finish(&poller));
    clean_up(&poller);
}

SCENARIO(kernels_side_by_side_have_their_own_vtcm)
{
    struct poller first = polling(POLL_WITH_TILE), second = polling(POLL_WITH_TILE);
    first.flags[3] = 1;
    second.flags[3] = 2;
    begin(&first);
    begin(&second);
    char third[4] = {0};
    GIVES(AEE_EFAILED, PASS(first.handle, POLL_WITH_TILE, third, third, 4)); // vtcm-exhausted
    GIVES(0, finish(&first));
    GIVES(0, finish(&second));
    clean_up(&first);
    clean_up(&second);
}

SCENARIO(a_child_may_fork_and_invoke_meanwhile)
{
    struct poller poller = polling(POLL);
    begin(&poller);
    if (fork() == 0) {
        remote_handle64 own = probe();
        GIVES(0, CALL(own, NOTHING));
        remote_handle64_close(own);
        _exit(0);
    }
    GIVES(0, waited());
    GIVES(0, finish(&poller));
    clean_up(&poller);
}

SCENARIO(an_invoke_needs_no_spare_fd)
{
    remote_handle64 handle = probe();
    struct rlimit limit = {300, 300};
    GIVES(0, setrlimit(RLIMIT_NOFILE, &limit));
    while (dup(STDERR_FILENO) >= 0)
        continue;
    GIVES(0, CALL(handle, NOTHING));
    remote_handle64_close(handle);
}

/* The findings of those below point at other functions, so the tests list them. */

SCENARIO(when_the_dsp_restarts)
{
    struct poller poller = polling(POLL_RAW);
    begin(&poller);
    rpcmem_free(ALLOC(PAGE)); /* A fault restarts the DSP here. */
    GIVES(AEE_ECONNRESET, joined(&poller));
    clean_up(&poller);
}

SCENARIO(when_the_session_is_killed)
{
    struct poller poller = polling(POLL);
    begin(&poller);
    GIVES(0, SESSION(FASTRPC_REMOTE_PROCESS_KILL, CDSP));
    GIVES(AEE_ENOSUCH, joined(&poller));
    clean_up(&poller);
}

SCENARIO(when_the_kernel_times_out)
{
    struct poller poller = polling(POLL);
    begin(&poller);
    GIVES(AEE_EFAILED, joined(&poller));
    clean_up(&poller);
}

SCENARIO(when_the_program_exits)
{
    static struct poller poller;
    poller = polling(POLL);
    begin(&poller);
}

SCENARIO(when_the_program_waits_for_ever)
{
    struct poller poller = polling(POLL_RAW);
    if (getenv("IGNORE_SIGTERM"))
        signal(SIGTERM, SIG_IGN);
    begin(&poller);
    puts("stuck");
    fflush(stdout);
    joined(&poller);
}

static void *invoke_and_wait(void *given)
{
    struct poller *poller = given;
    char *out = poller->method == POLL_MAPPED ? (char[4]){0} : poller->flags;
    poller->status = PASS(poller->handle, poller->method, &poller->fd, out, 4);
    return NULL;
}
