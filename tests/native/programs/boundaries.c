/* The last legal value of each limit, and the first illegal one. */
#include "check.h"

#define REQUEST(request, ...)                                                                      \
    remote_handle_control(request, (int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__}))
#define SEND(handle, memory, size)                                                                 \
    remote_handle64_invoke(handle, REMOTE_SCALARS_MAKE(NOTHING, 1, 0), ARGUMENTS(BUF(memory, size)))

SCENARIO(map_flags)
{
    remote_handle64 handle = probe();
    char *memory = ALLOC(PAGE);
    int fd = rpcmem_to_fd(memory), legal[] = {0, 2, 3, 16};
    for (int index = 0; index < 4; index++) {
        GIVES(0, fastrpc_mmap(CDSP, fd, memory, 0, PAGE, legal[index]));
        GIVES(0, UNMAP(fd));
    }
    GIVES(AEE_EBADPARM, fastrpc_mmap(CDSP, fd, memory, 0, PAGE, 1));  // bad-map-argument
    GIVES(AEE_EFAILED, fastrpc_mmap(CDSP, fd, memory, 0, PAGE, 4));   // bad-map-argument
    GIVES(AEE_EFAILED, fastrpc_mmap(CDSP, fd, memory, 0, PAGE, 15));  // bad-map-argument
    GIVES(AEE_EBADPARM, fastrpc_mmap(CDSP, fd, memory, 0, PAGE, 17)); // bad-map-argument
    GIVES(AEE_EBADPARM, fastrpc_mmap(CDSP, fd, memory, 1, PAGE, 2));  // bad-map-argument
    remote_handle64_close(handle);
    /* The library checks a flag before it looks for a session. */
    GIVES(AEE_ENOTINITIALIZED, fastrpc_mmap(CDSP, fd, memory, 0, PAGE, 16)); // no-session
    GIVES(AEE_EBADPARM, fastrpc_mmap(CDSP, fd, memory, 0, PAGE, 17));        // bad-map-argument
    GIVES(AEE_EBADPARM, fastrpc_mmap(CDSP, fd, memory, 0, PAGE, 1));         // bad-map-argument
    rpcmem_free(memory);
}

SCENARIO(a_mapping_may_reach_the_end_of_the_last_page)
{
    remote_handle64 handle = probe();
    char *memory = ALLOC(PAGE + 1);
    GIVES(AEE_EFAILED, MAP(rpcmem_to_fd(memory), memory, 2 * PAGE + 1)); // bad-argument
    GIVES(0, MAP(rpcmem_to_fd(memory), memory, 2 * PAGE));
    remote_handle64_close(handle);
    rpcmem_free(memory);
}

SCENARIO(fd_0_is_an_fd)
{
    remote_handle64 handle = probe();
    close(0);
    char *memory = ALLOC(PAGE);
    GIVES(0, rpcmem_to_fd(memory));
    rpcmem_free(memory);
    GIVES(0, new_memfd(PAGE, 0).fd);
    GIVES(0, MAP(0, NULL, PAGE));
    GIVES(0, UNMAP(0));
    GIVES(AEE_EBADPARM, MAP(-1, NULL, PAGE)); // bad-map-argument
    GIVES(AEE_EBADPARM, UNMAP(-1));           // bad-argument
    void *placeholder = remote_register_fd(0, PAGE);
    HOLDS(placeholder);
    remote_register_buf(placeholder, PAGE, -1);
    HOLDS(!remote_register_fd(-1, PAGE));                      // bad-argument
    GIVES(AEE_EBADPARM, remote_register_dma_handle(-1, PAGE)); // bad-argument
    GIVES(0, remote_register_dma_handle(0, PAGE));
    remote_arg argument = {.dma = {0, 0}};
    GIVES(0, remote_handle64_invoke(handle, REMOTE_SCALARS_MAKEX(0, 0, 0, 0, 1, 0), &argument));
    remote_handle64_close(handle);
}

SCENARIO(the_ends_of_a_registered_range)
{
    remote_handle64 handle = probe();
    struct memfd frame = new_memfd(4 * PAGE, MFD_ALLOW_SEALING);
    char *start = frame.bytes + PAGE, *end = start + 1000;
    remote_register_buf(start, 1000, frame.fd);
    GIVES(0, SEND(handle, start, 1000));
    GIVES(0, SEND(handle, end - 1, 1));
    GIVES(AEE_EBADPARM, SEND(handle, start, 1001)); // out-of-bounds
    GIVES(AEE_EBADPARM, SEND(handle, end - 1, 2));  // out-of-bounds
    GIVES(0, SEND(handle, end, 1000));              // hidden-copy
    GIVES(0, SEND(handle, start - 1, 1000));        // hidden-copy
    GIVES(0, SEND(handle, end, 256));
    GIVES(0, SEND(handle, end, 257));               // hidden-copy
    remote_register_buf(start + 1, 1000, -1);       // bad-free
    remote_register_buf(start, 1000, -1);
    remote_handle64_close(handle);
}

SCENARIO(the_ends_of_an_allocation)
{
    char *memory = ALLOC(100), *smallest = ALLOC(1);
    HOLDS(smallest && !ALLOC(0));         // bad-argument
    GIVES(-1, rpcmem_to_fd(memory + 1));  // no-fd
    GIVES(-1, rpcmem_to_fd(memory + 99)); // no-fd
    GIVES(-1, rpcmem_to_fd(memory + 100));
    GIVES(-1, rpcmem_to_fd(memory - 1));
    rpcmem_free(smallest);
    rpcmem_free(memory);
}

SCENARIO(the_latest_1024_frees_keep_their_addresses)
{
    char *first = ALLOC(1);
    rpcmem_free(first);
    for (int later = 0; later < 1023; later++)
        rpcmem_free(ALLOC(1));
    GIVES(0, msync(first, PAGE, MS_ASYNC));
    rpcmem_free(ALLOC(1));
    GIVES(-1, msync(first, PAGE, MS_ASYNC));
}

SCENARIO(the_latest_frees_keep_their_addresses_up_to_64_gib)
{
    char *first = rpcmem_alloc2(25, 1, (size_t)8 << 30);
    rpcmem_free(first);
    for (int later = 0; later < 8; later++)
        rpcmem_free(rpcmem_alloc2(25, 1, (size_t)8 << 30));
    GIVES(0, msync(first, PAGE, MS_ASYNC));
    rpcmem_free(ALLOC(1));
    GIVES(-1, msync(first, PAGE, MS_ASYNC));
}

SCENARIO(a_registration_may_start_where_its_file_ends)
{
    remote_handle64 handle = probe();
    struct memfd frame = new_memfd(2 * PAGE, 0);
    GIVES(0, ftruncate(frame.fd, PAGE));
    remote_register_buf(frame.bytes + PAGE, PAGE, frame.fd);
    GIVES(AEE_EBADPARM, SEND(handle, frame.bytes + PAGE, 1)); // out-of-bounds
    remote_register_buf(frame.bytes + PAGE, PAGE, -1);
    remote_handle64_close(handle);
}

SCENARIO(copies_in_and_after_a_mapped_buffer)
{
    remote_handle64 handle = probe();
    struct memfd frame = new_memfd(2 * PAGE, 0);
    char *after = frame.bytes + PAGE;
    HOLDS(mmap(after, PAGE, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANON, -1, 0) == after);
    GIVES(0, ftruncate(frame.fd, PAGE));
    GIVES(0, MAP(frame.fd, frame.bytes, PAGE));
    GIVES(0, SEND(handle, frame.bytes, 257)); // hidden-copy
    GIVES(0, SEND(handle, after - 1, 257));   // hidden-copy
    GIVES(0, SEND(handle, after, 257));       // hidden-copy
    remote_handle64_close(handle);
}

SCENARIO(a_uri_may_fill_its_buffer)
{
    char uri[sizeof "probe&_dom=cdsp&_session=0"];
    remote_rpc_get_uri_t query = {"cdsp", 4, 0, "probe", 5, uri, sizeof uri};
    GIVES(0, remote_session_control(FASTRPC_GET_URI, &query, sizeof query));
    query.uri_len--;
    GIVES(AEE_EBADSIZE, remote_session_control(15, &query, sizeof query)); // bad-argument
}

SCENARIO(the_table_of_dma_handles_has_256_rows)
{
    enum { UNOPENED = 10000 };
    GIVES(AEE_EBADPARM, remote_register_dma_handle_attr(UNOPENED, PAGE, 1));  // bad-argument
    GIVES(AEE_EBADPARM, remote_register_dma_handle_attr(UNOPENED, PAGE, 17)); // bad-argument
    for (int row = 0; row < 256; row++)
        GIVES(0, remote_register_dma_handle_attr(UNOPENED + row, PAGE, FASTRPC_ATTR_NOMAP));
    GIVES(0, remote_register_dma_handle(UNOPENED, PAGE));
    GIVES(AEE_EINVHANDLE, remote_register_dma_handle(UNOPENED + 256, PAGE)); // bad-argument
}

SCENARIO(a_call_takes_the_most_arguments_that_its_scalars_can_count)
{
    remote_handle64 handle = probe();
    char *memory = ALLOC(PAGE);
    remote_arg arguments[255 + 255 + 15 + 15];
    for (int index = 0; index < 510; index++)
        arguments[index].buf = (remote_buf){memory + index, 1};
    for (int index = 510; index < 540; index++) {
        arguments[index].dma = (remote_dma_handle){rpcmem_to_fd(memory), 0};
        GIVES(0, remote_register_dma_handle(rpcmem_to_fd(memory), PAGE));
    }
    uint32_t scalars = REMOTE_SCALARS_MAKEX(0, NOTHING, 255, 255, 15, 15);
    GIVES(0, remote_handle64_invoke(handle, scalars, arguments));
    remote_handle64_close(handle);
    rpcmem_free(memory);
}

SCENARIO(domains_and_sessions)
{
    GIVES(0, SESSION(FASTRPC_RELATIVE_THREAD_PRIORITY, 0, 0));
    GIVES(0, SESSION(FASTRPC_RELATIVE_THREAD_PRIORITY, 31, 0));
    GIVES(0, SESSION(FASTRPC_RELATIVE_THREAD_PRIORITY, -1, 0));
    GIVES(AEE_EBADPARM, SESSION(FASTRPC_RELATIVE_THREAD_PRIORITY, 32, 0)); // bad-argument
    GIVES(AEE_EBADPARM, SESSION(FASTRPC_RELATIVE_THREAD_PRIORITY, -2, 0)); // bad-argument

    remote_handle64 handle = opened(PROBE CDSP_DOMAIN "&_session=3");
    int domain;
    HOLDS(remote_handle64_control(handle, DSPRPC_GET_DOMAIN, &domain, 4) == 0 && domain == 27);
    remote_handle64_close(handle);
    const char *past = PROBE CDSP_DOMAIN "&_session=4", *before = PROBE CDSP_DOMAIN "&_session=-1";
    GIVES(AEE_EBADPARM, remote_handle64_open(past, &handle));   // bad-argument
    GIVES(AEE_EBADPARM, remote_handle64_open(before, &handle)); // bad-argument
}

SCENARIO(thread_and_memory_parameters)
{
    GIVES(0, SESSION(FASTRPC_THREAD_PARAMS, CDSP, 1, 16 * 1024));
    GIVES(0, SESSION(FASTRPC_THREAD_PARAMS, CDSP, 255, 8 * MIB));
    GIVES(AEE_EBADPARM, SESSION(FASTRPC_THREAD_PARAMS, CDSP, 0, -1));             // bad-argument
    GIVES(AEE_EBADPARM, SESSION(FASTRPC_THREAD_PARAMS, CDSP, 256, -1));           // bad-argument
    GIVES(AEE_EBADPARM, SESSION(FASTRPC_THREAD_PARAMS, CDSP, -1, 16 * 1024 - 1)); // bad-argument
    GIVES(AEE_EBADPARM, SESSION(FASTRPC_THREAD_PARAMS, CDSP, -1, 8 * MIB + 1));   // bad-argument
    GIVES(AEE_EBADPARM, SESSION(FASTRPC_THREAD_PARAMS, CDSP, -1, -1, 0));         // bad-argument
    GIVES(0, SESSION(FASTRPC_PD_INITMEM_SIZE, CDSP, 3 * MIB));
    GIVES(0, SESSION(FASTRPC_PD_INITMEM_SIZE, CDSP, 200 * MIB));
    GIVES(AEE_EBADPARM, SESSION(FASTRPC_PD_INITMEM_SIZE, CDSP, 3 * MIB - 1));   // bad-argument
    GIVES(AEE_EBADPARM, SESSION(FASTRPC_PD_INITMEM_SIZE, CDSP, 200 * MIB + 1)); // bad-argument
}

SCENARIO(capabilities_and_latency)
{
    GIVES(0, REQUEST(DSPRPC_GET_DSP_INFO, CDSP, 259, 0));
    GIVES(AEE_EBADPARM, REQUEST(DSPRPC_GET_DSP_INFO, CDSP, 260, 0)); // bad-argument
    remote_handle64 handle = probe();
    GIVES(0, REQUEST(DSPRPC_CONTROL_LATENCY, RPC_PM_QOS, 10000));
    GIVES(0, REQUEST(DSPRPC_CONTROL_LATENCY, RPC_POLL_QOS, 9999));
    GIVES(AEE_EBADPARM, REQUEST(DSPRPC_CONTROL_LATENCY, RPC_POLL_QOS, 10000)); // bad-argument
    GIVES(AEE_EBADPARM, REQUEST(DSPRPC_CONTROL_LATENCY, RPC_POLL_QOS + 1, 0)); // bad-argument
    remote_handle64_close(handle);
}

SCENARIO(sync_flags)
{
    int fd = new_memfd(PAGE, 0).fd;
    /* READ is 1, WRITE is 2 and END is 4. A sync needs one of the first two, and no other bit. */
    for (uint64_t flags = 0; flags <= 9; flags++)
        GIVES(flags % 4 && flags < 8 ? 0 : -1, ioctl(fd, 0x40086200, &flags)); // bad-argument
}

SCENARIO(try_map_static_leaves_a_childs_session_alone)
{
    struct memfd frame = new_memfd(PAGE, MFD_ALLOW_SEALING);
    int ready[2];
    GIVES(0, pipe(ready));
    if (fork() == 0) {
        char byte;
        GIVES(1, read(ready[0], &byte, 1));
        remote_handle64 handle = probe();
        GIVES(0, MAP(frame.fd, frame.bytes, PAGE));
        _exit(remote_handle64_close(handle));
    }
    remote_register_buf_attr(frame.bytes, PAGE, frame.fd, FASTRPC_ATTR_TRY_MAP_STATIC);
    GIVES(1, write(ready[1], "x", 1));
    GIVES(0, waited());
    remote_handle64 handle = probe();
    GIVES(AEE_EALREADY, MAP(frame.fd, frame.bytes, PAGE)); // already-mapped
    remote_handle64_close(handle);
    remote_register_buf(frame.bytes, PAGE, -1);
}
