#include "rpcmem.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "addresses.h"
#include "bridge.h"
#include "freed.h"

/* Holds the lowest free fd for the pages. A second must be free too, for them to arrive on. */
static int reserve_fd(void)
{
    int fd = eventfd(0, EFD_CLOEXEC), spare = eventfd(0, EFD_CLOEXEC);
    if (spare >= 0)
        close(spare);
    else if (fd >= 0)
        close(fd);
    return spare < 0 ? NO_FD : fd;
}

static bool take_pages(int pages, void *address, size_t size_bytes, int fd)
{
    int flags = MAP_SHARED | MAP_FIXED;
    if (mmap(address, size_bytes, PROT_READ | PROT_WRITE, flags, pages, 0) != MAP_FAILED &&
        dup3(pages, fd, O_CLOEXEC) == fd)
        return true;
    fprintf(stderr, "htpsim: the program cannot map its rpcmem: %s\n", strerror(errno));
    return false;
}

/* The address and the fd are set aside first, so that one request can tell the device both. */
static void *allocate(struct call *call, const char *name, size_t size_bytes)
{
    void *address = reserve_range(NULL, size_bytes);
    int fd = reserve_fd();
    int status = call_ask(call, name, WORD("size") "," WORD("address") ",\"fd\":%d",
                          AS_WORD(size_bytes), AS_WORD(address), fd);
    if (status != 0 || !take_pages(call->reply.fd, address, size_bytes, fd)) {
        if (address)
            munmap(address, size_bytes);
        if (fd != NO_FD)
            close(fd);
        address = NULL;
    }
    return address;
}

static void release(struct call *call, const char *name, void *memory)
{
    call_ask(call, name, WORD("address"), AS_WORD(memory));
    size_t freed_bytes = (size_t)call_result(call, "freed_bytes");
    if (freed_bytes) {
        freed_watch(memory, freed_bytes); /* First, as another thread may be using it now. */
        reserve_range(memory, freed_bytes);
        close((int)call_result(call, "value"));
    }
    call_release_range(call);
}

const struct bridge htpsim_bridge = {
    call_begin_at, call_ask, call_result, call_end, allocate, release,
};

static void *allocate_for(const void *caller, size_t size_bytes)
{
    struct call call = call_begin(caller);
    void *address = allocate(&call, "rpcmem_alloc", size_bytes);
    call_end(&call);
    return address;
}

void *rpcmem_alloc(int heap, uint32_t flags, int size)
{
    (void)heap, (void)flags;
    return allocate_for(CALLER, (size_t)size);
}

void *rpcmem_alloc2(int heap, uint32_t flags, size_t size)
{
    (void)heap, (void)flags;
    return allocate_for(CALLER, size);
}

void rpcmem_free(void *memory)
{
    struct call call = call_begin(CALLER);
    release(&call, "rpcmem_free", memory);
    call_end(&call);
}

int rpcmem_to_fd(void *memory)
{
    struct call call = call_begin(CALLER);
    int status = call_ask(&call, "rpcmem_to_fd", WORD("address"), AS_WORD(memory));
    int fd = status == 0 ? (int)call_result(&call, "value") : NO_FD;
    call_end(&call);
    return fd;
}

void rpcmem_init(void) {}

void rpcmem_deinit(void) {}
