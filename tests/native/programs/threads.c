/* Every kind of call from eight threads at once, for the sanitizers. */
#include "check.h"

enum { THREADS = 8, ROUNDS = 8 };

static remote_handle64 shared_handle;
static _Atomic int status_count;

static int count_status(void *context, int domain, int session, remote_rpc_status_flags_t status)
{
    (void)context, (void)domain, (void)session, (void)status;
    status_count++;
    return 0;
}

static void *work(void *number)
{
    remote_rpc_notif_register_t watch = {NULL, 11, count_status};
    GIVES(0, remote_session_control(FASTRPC_REGISTER_STATUS_NOTIFICATIONS, &watch, sizeof watch));
    for (int round = 0; round < ROUNDS; round++) {
        char uri[100], out[200], mark = (char)((intptr_t)number * ROUNDS + round);
        remote_rpc_get_uri_t query = {"cdsp", 4, 1, PROBE, sizeof PROBE - 1, uri, sizeof uri};
        GIVES(0, remote_session_control(FASTRPC_GET_URI, &query, sizeof query));
        remote_handle64 handle = opened(uri);
        char *memory = ALLOC(PAGE);
        int fd = rpcmem_to_fd(memory);
        struct memfd frame = new_memfd(PAGE, round % 2 ? MFD_ALLOW_SEALING : 0);
        remote_register_buf(frame.bytes, PAGE, frame.fd);
        memset(frame.bytes, mark, PAGE);
        GIVES(0, fastrpc_mmap(-1, fd, memory, 0, PAGE, FASTRPC_MAP_FD));
        GIVES(0, PASS(handle, COPY, frame.bytes, memory, PAGE));
        GIVES(0, fastrpc_munmap(11, fd, memory, PAGE));
        GIVES(0, PASS(shared_handle, COPY, memory, out, sizeof out));
        HOLDS(out[0] == mark && out[sizeof out - 1] == mark);
        GIVES(0, ioctl(fd, 0x40086200, &(uint64_t){1}));
        remote_register_buf(remote_register_fd(frame.fd, PAGE), PAGE, -1);
        remote_register_buf(frame.bytes, PAGE, -1);
        munmap(frame.bytes, PAGE);
        close(frame.fd);
        rpcmem_free(memory);
        GIVES(0, remote_handle64_close(handle));
    }
    return NULL;
}

SCENARIO(eight_threads)
{
    pthread_t threads[THREADS];
    shared_handle = probe();
    for (intptr_t number = 0; number < THREADS; number++)
        GIVES(0, pthread_create(&threads[number], NULL, work, (void *)number));
    if (fork() == 0) {
        rpcmem_free(ALLOC(PAGE));
        _exit(0);
    }
    GIVES(0, waited());
    for (int number = 0; number < THREADS; number++)
        GIVES(0, pthread_join(threads[number], NULL));
    GIVES(AEE_EBADPARM, PASS(shared_handle, COPY, NULL, NULL, 8)); // bad-argument
    remote_handle64_close(shared_handle);
    while (status_count < 2)
        usleep(1000);
}
