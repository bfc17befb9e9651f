/* Handles, control requests, status callbacks, faults and forks. */
#include "check.h"

#define HINT(request, ...)                                                                         \
    remote_handle_control(request, (int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__}))

SCENARIO(opening_and_closing)
{
    remote_handle64 handle = 5;
    const char *fifth = "a&_dom=cdsp&_session=4", *mistyped = "add&dtype=f" CDSP_DOMAIN;
    GIVES(AEE_EBADPARM, remote_handle64_open(NULL, &handle));                   // bad-argument
    GIVES(AEE_EBADPARM, remote_handle64_open(PROBE CDSP_DOMAIN, NULL));         // bad-argument
    GIVES(AEE_EBADPARM, remote_handle64_open(PROBE, &handle));                  // bad-argument
    GIVES(AEE_EBADPARM, remote_handle64_open("a&_dom=npu", &handle));           // bad-argument
    GIVES(AEE_EBADPARM, remote_handle64_open(fifth, &handle));                  // bad-argument
    GIVES(AEE_ECONNREFUSED, remote_handle64_open(PROBE CDSP1_DOMAIN, &handle)); // unsupported-call
    GIVES(0x80000406, remote_handle64_open("\"\xff\n" CDSP_DOMAIN, &handle));   // module-not-loaded
    GIVES(0x80000406, remote_handle64_open(mistyped, &handle));                 // module-not-loaded
    GIVES(0x80000406, remote_handle64_open("add&=1" CDSP_DOMAIN, &handle));     // module-not-loaded
    GIVES(5, handle);
    GIVES(AEE_EINVHANDLE, CALL(handle, NOTHING));         // bad-argument
    GIVES(AEE_EINVHANDLE, remote_handle64_close(handle)); // bad-free
    GIVES(AEE_EINVHANDLE, remote_handle64_close(-1));     // bad-free

    handle = opened("file:///libggml-htp-v75.so?probe_skel_handle_invoke" CDSP_DOMAIN);
    uint32_t status = 0x80000414, echo = 0;
    GIVES(0x80000414, PASS(handle, STATUS, &status, &echo, 4));
    GIVES(status, echo);
    GIVES(0, remote_handle64_close(handle));
    GIVES(AEE_EINVHANDLE, CALL(handle, CRASH));           // use-after-free
    GIVES(AEE_EINVHANDLE, remote_handle64_close(handle)); // double-free

    remote_handle narrow;
    GIVES(0, remote_set_mode(REMOTE_MODE_SERIAL));
    GIVES(0, remote_handle_open("probe", &narrow));
    GIVES(0, remote_handle_invoke(narrow, 0, NULL));
    GIVES(0, remote_handle_close(narrow));
}

SCENARIO(only_the_64_bit_close_ends_a_session)
{
    char *memory = ALLOC(PAGE);
    int fd = rpcmem_to_fd(memory);
    remote_handle narrow;
    GIVES(0, remote_handle_open("probe", &narrow));
    GIVES(0, MAP(fd, memory, PAGE));
    GIVES(0, remote_handle_close(narrow));
    GIVES(0, UNMAP(fd));
    GIVES(0, MAP(fd, memory, PAGE));
    GIVES(0, remote_handle64_close(probe()));
    GIVES(AEE_ENOTINITIALIZED, UNMAP(fd)); // no-session
    rpcmem_free(memory);
}

SCENARIO(a_polling_request_starts_the_session)
{
    char *memory = ALLOC(PAGE);
    int fd = rpcmem_to_fd(memory);
    GIVES(0, HINT(DSPRPC_CONTROL_LATENCY, RPC_ADAPTIVE_QOS, 100));
    GIVES(AEE_ENOTINITIALIZED, MAP(fd, memory, PAGE)); // no-session
    GIVES(0, HINT(DSPRPC_CONTROL_LATENCY, RPC_POLL_QOS, 100));
    GIVES(0, MAP(fd, memory, PAGE));
    GIVES(0, UNMAP(fd));
    GIVES(AEE_EALREADYLOADED, SESSION(DSPRPC_CONTROL_UNSIGNED_MODULE, CDSP, 1)); // bad-argument
    rpcmem_free(memory);
}

SCENARIO(opening_a_session_reserves_it)
{
    remote_handle64 handle = opened(PROBE CDSP_DOMAIN "&_session=1");
    remote_rpc_reserve_new_session_t slot = {"cdsp", 4, "mine", 4, 0, 0};
    GIVES(0, remote_session_control(FASTRPC_RESERVE_NEW_SESSION, &slot, sizeof slot));
    GIVES(2, slot.session_id);
    remote_handle64_close(handle);
    GIVES(0, remote_session_control(FASTRPC_RESERVE_NEW_SESSION, &slot, sizeof slot));
    GIVES(1, slot.session_id);
}

SCENARIO(a_capability_query_may_have_any_length)
{
    for (uint32_t length = 0; length <= 400; length += 8) {
        fastrpc_capability query = {CDSP, ARCH_VER, 0};
        GIVES(0, remote_handle_control(DSPRPC_GET_DSP_INFO, &query, length));
        GIVES(0x75, query.capability);
    }
}

SCENARIO(built_in_kernels_take_their_types_from_the_uri)
{
    remote_handle64 copy = opened("file:///libcopy_skel.so?" CDSP_DOMAIN);
    remote_handle64 add = opened("add?dtype=int16" CDSP_DOMAIN);
    remote_handle64 quantize = opened("quantize?dtype=float32,uint8&scale=0.5" CDSP_DOMAIN);
    char text[3];
    GIVES(0, PASS(copy, 0, "hi", text, 3));
    GIVES(0, strcmp(text, "hi"));

    int16_t a[] = {1, 300}, sum[2];
    remote_arg arguments[] = {BUF(a, 4), BUF(a, 4), BUF(sum, 4)};
    GIVES(0, remote_handle64_invoke(add, REMOTE_SCALARS_MAKE(0, 2, 1), arguments));
    HOLDS(sum[0] == 2 && sum[1] == 600);
    GIVES(AEE_EFAILED, PASS(add, 0, a, sum, 4)); // bad-argument
    GIVES(AEE_EFAILED, PASS(add, 0, a, sum, 3)); // tensor-mismatch

    float x = 21;
    remote_arg pair[] = {BUF(&x, 4), BUF(text, 1)};
    GIVES(0, remote_handle64_invoke(quantize, REMOTE_SCALARS_MAKE(0, 1, 1), pair));
    GIVES(42, text[0]);
    GIVES(0, SESSION(FASTRPC_SESSION_CLOSE, -1));
    GIVES(AEE_EINVHANDLE, remote_handle64_close(add)); // use-after-free
}

static uint32_t capability(uint32_t domain, uint32_t attribute)
{
    fastrpc_capability query = {domain, attribute, 99};
    GIVES(0, remote_handle_control(DSPRPC_GET_DSP_INFO, &query, sizeof query));
    return query.capability;
}

SCENARIO(capabilities_and_hints)
{
    GIVES(1, capability(CDSP, DOMAIN_SUPPORT));
    GIVES(0, capability(ADSP_DOMAIN_ID, DOMAIN_SUPPORT));
    GIVES(1, capability(11, UNSIGNED_PD_SUPPORT));
    GIVES(0x75, capability(CDSP, ARCH_VER));
    GIVES(4, capability(CDSP, HVX_SUPPORT_128B));
    GIVES(8 * MIB, capability(CDSP, VTCM_PAGE) * capability(CDSP, VTCM_COUNT));
    GIVES(0, capability(CDSP, ASYNC_FASTRPC_SUPPORT));
    GIVES(1, capability(CDSP, STATUS_NOTIFICATION_SUPPORT));
    GIVES(AEE_ECONNREFUSED, HINT(DSPRPC_GET_DSP_INFO, 0, ARCH_VER, 0)); // unsupported-call
    GIVES(AEE_EBADPARM, HINT(DSPRPC_GET_DSP_INFO, CDSP, 260, 0));       // bad-argument
    GIVES(AEE_EBADPARM, HINT(DSPRPC_GET_DSP_INFO, 32, 0, 0));           // bad-argument
    GIVES(AEE_EBADPARM, remote_handle_control(2, NULL, 12));            // bad-argument
    GIVES(AEE_EUNSUPPORTED, HINT(5, 0));                                // unsupported-call
    GIVES(AEE_EBADPARM, HINT(DSPRPC_CONTROL_LATENCY, 4, 0));            // bad-argument
    GIVES(AEE_EBADPARM, HINT(DSPRPC_CONTROL_LATENCY, 3, 10000));        // bad-argument
    GIVES(0, HINT(DSPRPC_CONTROL_LATENCY, RPC_POLL_QOS, 9999));
    GIVES(0, HINT(DSPRPC_CONTROL_WAKELOCK, 1));

    int domain;
    remote_handle64 handle = opened(PROBE CDSP_DOMAIN "&_session=2");
    HOLDS(remote_handle64_control(handle, DSPRPC_GET_DOMAIN, &domain, 4) == 0 && domain == 19);
    remote_handle64_close(handle);
    GIVES(AEE_EINVHANDLE, remote_handle64_control(handle, 4, &domain, 4)); // use-after-free
}

SCENARIO(session_parameters)
{
    GIVES(0, SESSION(FASTRPC_THREAD_PARAMS, -1, 255, 16 << 10));
    GIVES(0, SESSION(FASTRPC_THREAD_PARAMS, CDSP, -1, -1));
    GIVES(0, SESSION(FASTRPC_RELATIVE_THREAD_PRIORITY, CDSP, -1000));
    GIVES(0, SESSION(FASTRPC_PD_INITMEM_SIZE, CDSP, 200 * MIB));
    GIVES(0, SESSION(FASTRPC_CONTROL_PD_DUMP, CDSP, 1));
    GIVES(AEE_EBADPARM, SESSION(FASTRPC_THREAD_PARAMS, CDSP, 0, -1));          // bad-argument
    GIVES(AEE_EBADPARM, SESSION(FASTRPC_THREAD_PARAMS, CDSP, 1, 8 * MIB + 1)); // bad-argument
    GIVES(AEE_EBADPARM, SESSION(FASTRPC_THREAD_PARAMS, 32, 1, -1));            // bad-argument
    GIVES(AEE_EBADPARM, SESSION(FASTRPC_THREAD_PARAMS, CDSP, 1));              // bad-argument
    GIVES(AEE_EBADPARM, SESSION(FASTRPC_PD_INITMEM_SIZE, CDSP, 2 * MIB));      // bad-argument
    GIVES(AEE_ERPC, SESSION(FASTRPC_REMOTE_PROCESS_KILL, CDSP));               // bad-argument
    GIVES(AEE_EUNSUPPORTED, SESSION(FASTRPC_MAX_THREAD_PARAM, CDSP, 1));       // unsupported-call
    GIVES(AEE_EUNSUPPORTED, SESSION(FASTRPC_CONTEXT_CREATE, 0));               // unsupported-call

    GIVES(0, SESSION(DSPRPC_CONTROL_UNSIGNED_MODULE, CDSP, 1));
    GIVES(AEE_EUNSUPPORTED, SESSION(FASTRPC_PD_INITMEM_SIZE, CDSP, 4 * MIB)); // bad-argument
    remote_handle64 handle = probe();
    GIVES(0, SESSION(DSPRPC_CONTROL_UNSIGNED_MODULE, CDSP, 1));
    GIVES(AEE_EALREADYLOADED, SESSION(DSPRPC_CONTROL_UNSIGNED_MODULE, CDSP, 0)); // bad-argument
    GIVES(AEE_ERPC, SESSION(FASTRPC_CONTROL_PD_DUMP, CDSP, 1));                  // bad-argument
    remote_handle64_close(handle);
    struct remote_process_type type = {CDSP, -1};
    GIVES(0, remote_session_control(FASTRPC_REMOTE_PROCESS_TYPE, &type, sizeof type));
    GIVES(PROCESS_TYPE_UNSIGNED, type.process_type);
}

SCENARIO(reserving_sessions)
{
    remote_rpc_reserve_new_session_t slot = {"cdsp", 4, "mine", 4, 0, 0};
    for (uint32_t session = 1; session <= 3; session++) {
        GIVES(0, remote_session_control(FASTRPC_RESERVE_NEW_SESSION, &slot, sizeof slot));
        HOLDS(slot.session_id == session && slot.effective_domain_id == 3 + 8 * session);
    }
    GIVES(AEE_ENOSESSION, remote_session_control(13, &slot, sizeof slot)); // sessions-exhausted

    remote_rpc_effective_domain_id_t id = {"cdsp", 4, 2, 0};
    GIVES(0, remote_session_control(FASTRPC_GET_EFFECTIVE_DOMAIN_ID, &id, sizeof id));
    GIVES(19, id.effective_domain_id);
    id.session_id = 4;
    GIVES(AEE_EBADPARM, remote_session_control(14, &id, sizeof id)); // bad-argument

    char uri[sizeof "probe&_dom=cdsp&_session=2"];
    remote_rpc_get_uri_t query = {"cdsp", 4, 2, "probe", 5, uri, sizeof uri - 1};
    GIVES(AEE_EBADSIZE, remote_session_control(15, &query, sizeof query)); // bad-argument
    query.uri_len++;
    GIVES(0, remote_session_control(FASTRPC_GET_URI, &query, sizeof query));
    GIVES(0, strcmp(uri, "probe&_dom=cdsp&_session=2"));
    remote_handle64_close(opened(uri));
    HOLDS(remote_session_control(13, &slot, sizeof slot) == 0 && slot.session_id == 2);
    slot.domain_name = NULL;
    GIVES(AEE_EBADPARM, remote_session_control(13, &slot, sizeof slot)); // bad-argument
}

SCENARIO(without_signed_sessions_a_program_retries)
{
    remote_handle64 handle;
    GIVES(AEE_ECONNREFUSED, remote_handle64_open(PROBE CDSP_DOMAIN, &handle)); // unsupported-call
    GIVES(0, SESSION(DSPRPC_CONTROL_UNSIGNED_MODULE, -1, 1));
    remote_handle64_close(probe());
}

static int statuses[2];

static int on_status(void *context, int domain, int session, remote_rpc_status_flags_t status)
{
    HOLDS(context == statuses && domain == CDSP && session == 0 && gettid() != getpid());
    rpcmem_free(ALLOC(PAGE));
    return write(statuses[1], &status, sizeof status) != sizeof status;
}

static void watch_status(void)
{
    remote_rpc_notif_register_t watch = {statuses, CDSP, on_status};
    GIVES(0, pipe(statuses));
    GIVES(0, remote_session_control(FASTRPC_REGISTER_STATUS_NOTIFICATIONS, &watch, sizeof watch));
}

static int next_status(void)
{
    int status;
    GIVES(sizeof status, read(statuses[0], &status, sizeof status));
    return status;
}

SCENARIO(callbacks_tell_of_each_end)
{
    watch_status();
    remote_handle64_close(probe());
    HOLDS(next_status() == FASTRPC_USER_PD_UP && next_status() == FASTRPC_USER_PD_EXIT);

    remote_handle64 handle = probe();
    GIVES(0, SESSION(FASTRPC_REMOTE_PROCESS_KILL, CDSP));
    HOLDS(next_status() == FASTRPC_USER_PD_UP && next_status() == FASTRPC_USER_PD_FORCE_KILL);
    GIVES(AEE_ENOSUCH, CALL(handle, NOTHING)); // stale-after-restart
    remote_handle64_close(handle);

    handle = probe();
    GIVES(0, SESSION(FASTRPC_REMOTE_PROCESS_EXCEPTION, CDSP));
    HOLDS(next_status() == FASTRPC_USER_PD_UP && next_status() == FASTRPC_USER_PD_EXCEPTION);
    remote_handle64_close(handle);

    handle = probe();
    GIVES(0x8000040D, CALL(handle, CRASH)); // kernel-crashed
    HOLDS(next_status() == FASTRPC_USER_PD_UP && next_status() == FASTRPC_USER_PD_EXCEPTION);
    remote_handle64_close(handle);
}

SCENARIO(after_a_restart_only_closing_every_handle_helps)
{
    watch_status();
    remote_handle64 first = probe(), second = probe();
    char *memory = ALLOC(PAGE), *other = ALLOC(PAGE);
    int fd = rpcmem_to_fd(memory), other_fd = rpcmem_to_fd(other);
    memory[0] = 5;
    GIVES(0, MAP(fd, memory, PAGE));
    GIVES(AEE_ECONNRESET, CALL(first, NOTHING)); // stale-after-restart
    HOLDS(next_status() == FASTRPC_USER_PD_UP && next_status() == FASTRPC_DSP_SSR);
    GIVES(AEE_EFAILED, UNMAP(fd));
    GIVES(AEE_EALREADY, MAP(fd, memory, PAGE));     // already-mapped
    GIVES(AEE_EFAILED, MAP(other_fd, other, PAGE)); // stale-after-restart
    GIVES(0, remote_handle64_close(first));
    GIVES(AEE_ECONNRESET, remote_handle64_open(PROBE CDSP_DOMAIN, &first)); // stale-after-restart
    GIVES(0, remote_handle64_close(second));

    first = probe();
    GIVES(0, MAP(fd, memory, PAGE));
    HOLDS(PASS(first, COPY, memory, other, PAGE) == 0 && other[0] == 5);
    remote_handle64_close(first);
    HOLDS(next_status() == FASTRPC_USER_PD_UP && next_status() == FASTRPC_USER_PD_EXIT);
    rpcmem_free(memory);
    rpcmem_free(other);
}

SCENARIO(with_faults_each_call_fails_once)
{
    remote_handle64 handle;
    HOLDS(!ALLOC(PAGE));                                                       // injected-fault
    GIVES(AEE_ECONNREFUSED, remote_handle64_open(PROBE CDSP_DOMAIN, &handle)); // injected-fault
    GIVES(0x80000406, remote_handle64_open(PROBE CDSP_DOMAIN, &handle));       // injected-fault
    handle = probe();
    char *memory = ALLOC(PAGE);
    int fd = rpcmem_to_fd(memory);
    GIVES(AEE_EFAILED, MAP(fd, memory, PAGE)); // injected-fault
    GIVES(0, MAP(fd, memory, PAGE));
    GIVES(AEE_EFAILED, UNMAP(fd)); // injected-fault
    GIVES(0, UNMAP(fd));
    GIVES(AEE_EFAILED, CALL(handle, NOTHING)); // injected-fault
    GIVES(0, CALL(handle, NOTHING));
    remote_handle64_close(handle);
    rpcmem_free(memory);
}

SCENARIO(a_child_cannot_tear_down_its_parent)
{
    remote_handle64 handle = probe();
    char *memory = ALLOC(PAGE);
    int fd = rpcmem_to_fd(memory);
    GIVES(0, MAP(fd, memory, PAGE));
    if (fork() == 0) {
        GIVES(AEE_EFAILED, CALL(handle, NOTHING));         // wrong-process
        GIVES(AEE_EFAILED, UNMAP(fd));                     // wrong-process
        GIVES(AEE_EFAILED, remote_handle64_close(handle)); // wrong-process
        GIVES(fd, rpcmem_to_fd(memory));
        remote_handle64 own = probe();
        GIVES(0, PASS(own, SCRIBBLE, memory, memory, PAGE)); // wrong-process
        remote_handle64_close(own);
        rpcmem_free(memory); // wrong-process
        GIVES(-1, fcntl(fd, F_GETFD));
        _exit(0);
    }
    GIVES(0, waited());
    HOLDS(PASS(handle, BUMP_MAPPED, &fd, memory + 8, 4) == 0 && memory[0] == 10);
    remote_handle64_close(handle);
    rpcmem_free(memory);
}

SCENARIO(a_child_may_register_what_its_parent_then_frees)
{
    char *memory = ALLOC(PAGE), go;
    int fd = rpcmem_to_fd(memory), freed[2];
    GIVES(0, pipe(freed));
    memory[0] = 6;
    if (fork() == 0) {
        remote_register_buf(memory, PAGE, fd);
        GIVES(1, read(freed[0], &go, 1));
        remote_handle64 handle = probe();
        HOLDS(PASS(handle, COPY, memory, memory + 1024, 1024) == 0 && memory[1024] == 6);
        remote_handle64_close(handle);
        remote_register_buf(memory, PAGE, -1);
        _exit(0);
    }
    rpcmem_free(memory);
    GIVES(1, write(freed[1], "!", 1));
    GIVES(0, waited());
}

SCENARIO(with_one_session_an_idle_process_holds_it_until_it_dies)
{
    remote_handle64 handle;
    int ready[2];
    GIVES(0, pipe(ready));
    pid_t idle = fork();
    if (idle == 0) {
        remote_handle64_open(PROBE CDSP_DOMAIN, &handle); // leak
        GIVES(1, write(ready[1], "!", 1));
        pause();
    }
    GIVES(1, read(ready[0], &handle, 1));
    int status = remote_handle64_open(PROBE CDSP_DOMAIN, &handle); // sessions-exhausted
    kill(idle, SIGKILL);
    waited();
    GIVES(AEE_ECONNREFUSED, status);
    remote_handle64_close(probe());
}

SCENARIO(in_strict_mode_silent_mistakes_are_refused)
{
    remote_handle64 handle = probe();
    char *memory = ALLOC(PAGE);
    GIVES(0, MAP(rpcmem_to_fd(memory), memory, PAGE));
    rpcmem_free(memory); // free-while-in-use
    memory[0] = 1;
    remote_handle64_close(handle);
    GIVES(AEE_EINVHANDLE, CALL(handle, NOTHING)); // use-after-free
    rpcmem_free(memory);
}

SCENARIO(the_low_fds_are_the_programs)
{
    close(STDIN_FILENO);
    remote_handle64 handle = probe();
    GIVES(STDIN_FILENO, open("/dev/null", O_RDONLY));
    for (int fd = 3; fd < 10; fd++)
        GIVES(fd, dup2(STDIN_FILENO, fd));
    GIVES(0, remote_handle64_close(handle));
}

enum { MOST_FDS = 400 };

static void take_every_fd(void)
{
    for (int fd = 3; fd < MOST_FDS; fd++)
        GIVES(fd, dup2(STDERR_FILENO, fd));
}

static void use_the_dsp_and_keep_every_fd(void)
{
    GIVES(0, remote_handle64_close(probe()));
    for (int fd = 3; fd < MOST_FDS; fd++)
        GIVES(0, fcntl(fd, F_GETFD));
}

SCENARIO(a_daemon_may_close_every_fd)
{
    GIVES(0, remote_handle64_close(probe()));
    take_every_fd();
    pid_t child = fork();
    use_the_dsp_and_keep_every_fd();
    if (child == 0)
        _exit(0);
    GIVES(0, waited());
}

SCENARIO(a_child_may_close_every_fd)
{
    remote_handle64 handle = probe();
    if (fork() == 0) {
        take_every_fd();
        use_the_dsp_and_keep_every_fd();
        _exit(0);
    }
    GIVES(0, waited());
    GIVES(0, remote_handle64_close(handle));
}

SCENARIO(listing_domains)
{
    fastrpc_domain found[2] = {{.id = -1}, {.id = -1}};
    system_req_payload request = {.id = FASTRPC_GET_DOMAINS, .sys.domains = found};
    GIVES(0, remote_system_request(&request));
    HOLDS(request.sys.num_domains == 1 && found[0].id == -1);
    request.sys.max_domains = 2;
    request.sys.flags = DOMAINS_LIST_FLAGS_SET_TYPE(0, FASTRPC_NSP);
    GIVES(0, remote_system_request(&request));
    HOLDS(found[0].id == CDSP && found[0].type == FASTRPC_NSP && found[0].status == 1);
    HOLDS(strcmp(found[0].name, CDSP_DOMAIN_NAME) == 0 && found[1].id == -1);
    request.sys.flags = DOMAINS_LIST_FLAGS_SET_TYPE(request.sys.flags, FASTRPC_LPASS);
    GIVES(0, remote_system_request(&request));
    GIVES(0, request.sys.num_domains);
    GIVES(AEE_EBADPARM, remote_system_request(NULL)); // bad-argument
}
