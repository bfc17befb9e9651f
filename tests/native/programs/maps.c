/* fastrpc_mmap, fastrpc_munmap and cache work. */
#include "check.h"

SCENARIO(checks_come_in_the_librarys_order)
{
    char *memory = ALLOC(100);
    int fd = rpcmem_to_fd(memory);
    GIVES(AEE_EBADPARM, fastrpc_mmap(CDSP, -1, memory, 0, 100, 2));       // bad-map-argument
    GIVES(AEE_EBADPARM, fastrpc_mmap(CDSP, fd, memory, PAGE, 100, 2));    // bad-map-argument
    GIVES(AEE_EBADPARM, fastrpc_mmap(CDSP, fd, memory, 0, 100, 0x10002)); // bad-map-argument
    GIVES(AEE_EBADPARM, fastrpc_mmap(CDSP, fd, memory, 0, 100, 1));       // bad-map-argument
    GIVES(AEE_EBADPARM, fastrpc_mmap(CDSP, fd, memory, 0, 100, 17));      // bad-map-argument
    GIVES(AEE_EBADPARM, fastrpc_mmap(32, fd, memory, 0, 100, 2));         // bad-argument
    GIVES(AEE_EBADPARM, fastrpc_munmap(-2, fd, memory, 100));             // bad-argument
    GIVES(AEE_EBADPARM, UNMAP(-1));                                       // bad-argument
    GIVES(AEE_ENOTINITIALIZED, MAP(999, memory, 100));                    // no-session
    GIVES(AEE_ENOTINITIALIZED, UNMAP(fd));                                // no-session

    remote_handle64 handle = probe();
    GIVES(AEE_ENOSUCHMAP, UNMAP(fd));                              // bad-free
    GIVES(AEE_EFAILED, MAP(999, memory, 100));                     // bad-argument
    GIVES(AEE_EFAILED, MAP(open("/dev/null", O_RDWR), NULL, 100)); // bad-argument
    GIVES(AEE_EFAILED, MAP(fd, memory, PAGE + 1));                 // bad-argument
    GIVES(0, MAP(fd, NULL, PAGE));
    GIVES(AEE_EALREADY, fastrpc_mmap(CDSP, fd, NULL, 0, MIB, 4)); // already-mapped
    GIVES(0, fastrpc_munmap(-1, fd, (void *)1, 1));
    GIVES(AEE_ENOSUCHMAP, UNMAP(fd)); // double-free
    GIVES(0, fastrpc_mmap(-1, fd, memory, 0, 100, FASTRPC_MAP_FD_DELAYED));
    remote_handle64_close(handle);
    GIVES(AEE_ENOTINITIALIZED, UNMAP(fd)); // no-session
    rpcmem_free(memory);
}

SCENARIO(each_session_maps_for_itself)
{
    char *memory = ALLOC(PAGE);
    int fd = rpcmem_to_fd(memory);
    remote_handle64 first = probe(), second = opened(PROBE CDSP_DOMAIN "&_session=1");
    GIVES(0, fastrpc_mmap(-1, fd, memory, 0, PAGE, FASTRPC_MAP_STATIC));
    GIVES(0, MAP(fd, memory, PAGE));
    GIVES(0, fastrpc_munmap(11, fd, memory, PAGE));
    GIVES(0, PASS(first, BUMP_MAPPED, &fd, memory + 8, 4));
    GIVES(1, memory[0]);
    GIVES(0, UNMAP(fd));
    remote_handle64_close(first);
    remote_handle64_close(second);
    rpcmem_free(memory);
}

SCENARIO(a_freed_buffers_mapping_catches_the_next)
{
    remote_handle64 handle = probe();
    char *old = ALLOC(PAGE);
    int fd = rpcmem_to_fd(old);
    GIVES(0, MAP(fd, old, PAGE));
    rpcmem_free(old);                         // free-while-in-use
    GIVES(AEE_EALREADY, MAP(fd, NULL, PAGE)); // already-mapped
    char *heir = ALLOC(PAGE);
    GIVES(AEE_EALREADY, MAP(fd, heir, PAGE)); // already-mapped
    GIVES(0, UNMAP(fd));
    GIVES(0, MAP(fd, heir, PAGE));
    remote_handle64_close(handle);
    rpcmem_free(heir);
}

SCENARIO(mapping_is_not_registering)
{
    remote_handle64 handle = probe();
    struct memfd frame = new_memfd(PAGE, 0);
    GIVES(0, MAP(frame.fd, frame.bytes, PAGE));
    GIVES(0, PASS(handle, COPY, frame.bytes, frame.bytes, PAGE)); // hidden-copy
    remote_handle64_close(handle);
}

SCENARIO(try_map_static_maps_into_later_sessions)
{
    struct memfd frame = new_memfd(PAGE, MFD_ALLOW_SEALING);
    remote_register_buf_attr(frame.bytes, PAGE, frame.fd, FASTRPC_ATTR_TRY_MAP_STATIC);
    remote_handle64 handle = probe();
    GIVES(AEE_EALREADY, MAP(frame.fd, frame.bytes, PAGE)); // already-mapped
    remote_register_buf(frame.bytes, PAGE, -1);
    GIVES(0, MAP(frame.fd, frame.bytes, PAGE));
    remote_handle64_close(handle);
}

SCENARIO(with_the_mainline_driver_a_mapping_is_checked)
{
    remote_handle64 handle = probe();
    char *old = ALLOC(PAGE), out = 0;
    old[0] = 1;
    GIVES(AEE_EFAILED, MAP(rpcmem_to_fd(old), old, PAGE + 1)); // bad-argument
    GIVES(0, MAP(rpcmem_to_fd(old), old, PAGE));
    rpcmem_free(old); // free-while-in-use
    char *heir = ALLOC(PAGE);
    heir[0] = 2;
    GIVES(0, PASS(handle, COPY, heir, &out, 1));
    GIVES(2, out);
    remote_handle64_close(handle);
    rpcmem_free(heir);
}

SCENARIO(with_an_old_mainline_driver_a_stale_mapping_wins)
{
    remote_handle64 handle = probe();
    char *old = ALLOC(PAGE), out = 0;
    old[0] = 1;
    GIVES(0, MAP(rpcmem_to_fd(old), old, 2 * PAGE));
    rpcmem_free(old); // free-while-in-use
    char *heir = ALLOC(PAGE);
    heir[0] = 2;
    GIVES(0, PASS(handle, COPY, heir, &out, 1)); // stale-mapping
    GIVES(1, out);
    remote_handle64_close(handle);
    rpcmem_free(heir);
}

SCENARIO(with_delayed_unmap_only_freeing_makes_room)
{
    remote_handle64 handle = probe();
    char *buffers[9];
    for (int index = 0; index < 9; index++)
        buffers[index] = ALLOC(256 * MIB);
    for (int index = 0; index < 8; index++) {
        GIVES(0, MAP(rpcmem_to_fd(buffers[index]), NULL, 256 * MIB));
        GIVES(0, UNMAP(rpcmem_to_fd(buffers[index])));
    }
    int fd = rpcmem_to_fd(buffers[8]);
    GIVES(AEE_EFAILED, MAP(fd, NULL, 256 * MIB)); // address-space-exhausted
    rpcmem_free(buffers[0]);
    GIVES(0, MAP(fd, NULL, 256 * MIB));
    remote_handle64_close(handle);
    for (int index = 1; index < 9; index++)
        rpcmem_free(buffers[index]);
}

enum { READ = 1, WRITE = 2, START = 0, END = 4 };
#define SYNC(fd, flags) ioctl(fd, 0x40086200, &(uint64_t){flags})

SCENARIO(sync_checks_its_flags)
{
    struct memfd frame = new_memfd(PAGE, 0);
    int ends[2], waiting = -1;
    GIVES(0, SYNC(frame.fd, START | READ | WRITE));
    HOLDS(SYNC(frame.fd, END) == -1 && errno == EINVAL); // bad-argument
    GIVES(0, pipe(ends));
    HOLDS(SYNC(ends[0], READ) == -1 && errno == ENOTTY);
    HOLDS(ioctl(ends[0], FIONREAD, &waiting) == 0 && waiting == 0);
}

static void second_frame(int fd, char *frame)
{
    remote_handle64 handle = probe();
    char seen[4];
    frame[0] = 1;
    GIVES(0, MAP(fd, frame, PAGE));
    frame[0] = 2;
    GIVES(0, PASS(handle, PEEK_MAPPED, &fd, seen, 4));
    GIVES(1, seen[0]);
    GIVES(0, SYNC(fd, END | WRITE));
    GIVES(0, PASS(handle, BUMP_MAPPED, &fd, seen, 4));
    GIVES(2, frame[0]);
    GIVES(0, SYNC(fd, START | READ));
    GIVES(3, frame[0]);
    remote_handle64_close(handle);
}

SCENARIO(without_coherency_rpcmem_needs_a_sync)
{
    char *frame = ALLOC(PAGE);
    second_frame(rpcmem_to_fd(frame), frame);
    rpcmem_free(frame);
}

SCENARIO(without_coherency_own_memory_needs_a_sync)
{
    struct memfd frame = new_memfd(PAGE, 0);
    second_frame(frame.fd, frame.bytes);
}
