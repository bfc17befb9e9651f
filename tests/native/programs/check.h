/* A program is a list of scenarios, of which its argument names one.
 * A line that must raise findings names their rules in a `//` comment, and no other line may.
 */
#pragma once
#define _GNU_SOURCE

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "AEEStdErr.h"
#include "remote.h"
#include "rpcmem.h"

#define GIVES(wanted, expression) gives(wanted, (uint32_t)(expression), #expression, __LINE__)
#define HOLDS(condition) GIVES(1, !!(condition))

static inline void gives(uint32_t wanted, uint32_t actual, const char *expression, int line)
{
    if (actual != wanted) {
        fprintf(stderr, "line %d: %s gave %#x, not %#x\n", line, expression, actual, wanted);
        _exit(99);
    }
}

#define SCENARIO(name)                                                                             \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void choose_##name(int argc, char **argv)                  \
    {                                                                                              \
        if (argc == 2 && strcmp(argv[1], #name) == 0)                                              \
            chosen = name;                                                                         \
    }                                                                                              \
    static void name(void)

static void (*chosen)(void);

int main(void)
{
    HOLDS(chosen);
    alarm(120); /* Whatever goes wrong, no test hangs. */
    chosen();
}

enum { PAGE = 4096, MIB = 1 << 20, CDSP = CDSP_DOMAIN_ID };

/* The methods of the kernel `probe`. */
enum { NOTHING, COPY, WRITE_FIRST, SCRIBBLE, STATUS, CRASH, BUMP_MAPPED, PEEK_MAPPED };
enum { POLL = PEEK_MAPPED + 1, POLL_RAW, POLL_MAPPED, POLL_WITH_TILE };

#define PROBE "file:///libprobe_skel.so?probe_skel_handle_invoke&_modver=1.0"
#define ALLOC(size) ((char *)rpcmem_alloc(RPCMEM_HEAP_ID_SYSTEM, RPCMEM_DEFAULT_FLAGS, size))
#define ARGUMENTS(...) ((remote_arg[]){__VA_ARGS__})
#define BUF(memory, size) {.buf = {memory, size}}
#define CALL(handle, method) remote_handle64_invoke(handle, REMOTE_SCALARS_MAKE(method, 0, 0), NULL)
#define PASS(handle, method, in, out, size)                                                        \
    remote_handle64_invoke(handle, REMOTE_SCALARS_MAKE(method, 1, 1),                              \
                           ARGUMENTS(BUF(in, size), BUF(out, size)))
#define MAP(fd, memory, size) fastrpc_mmap(CDSP, fd, memory, 0, size, FASTRPC_MAP_FD)
#define UNMAP(fd) fastrpc_munmap(CDSP, fd, NULL, 0)
#define SESSION(request, ...)                                                                      \
    remote_session_control(request, (int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__}))

static inline remote_handle64 opened(const char *uri)
{
    remote_handle64 handle;
    GIVES(0, remote_handle64_open(uri, &handle));
    return handle;
}

static inline remote_handle64 probe(void)
{
    return opened(PROBE CDSP_DOMAIN);
}

struct memfd {
    int fd;
    char *bytes;
};

static inline struct memfd new_memfd(size_t size, unsigned flags)
{
    int fd = memfd_create("frame", flags);
    GIVES(0, ftruncate(fd, (off_t)size));
    return (struct memfd){fd, mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)};
}

/* The status of the one child. */
static inline int waited(void)
{
    int status;
    HOLDS(wait(&status) > 0);
    return status;
}
