#include <stdlib.h>
#include <sys/mman.h>

#include "addresses.h"
#include "call.h"
#include "remote.h"
#include "text.h"

static void register_range(void *memory, size_t size_bytes, int fd, int attributes,
                           const void *caller)
{
    struct call call = call_begin(caller);
    uint64_t offset_bytes;
    call_pass_fd(&call, fd);
    bool mapped = call.request.fd != NO_FD && offset_in_file(memory, fd, &offset_bytes);
    char *offset = mapped ? format("%" PRIu64, offset_bytes) : format("null");
    call_ask(&call, "remote_register_buf",
             WORD("address") "," WORD("size") ",\"fd\":%d,\"attributes\":%d,\"offset\":%s",
             AS_WORD(memory), AS_WORD(size_bytes), fd, attributes, offset);
    free(offset);
    call_release_range(&call);
    call_end(&call);
}

void remote_register_buf(void *memory, int size, int fd)
{
    register_range(memory, (size_t)size, fd, FASTRPC_ATTR_NONE, CALLER);
}

void remote_register_buf_attr(void *memory, int size, int fd, int attributes)
{
    register_range(memory, (size_t)size, fd, attributes, CALLER);
}

void remote_register_buf_attr2(void *memory, size_t size, int fd, int attributes)
{
    register_range(memory, size, fd, attributes, CALLER);
}

static void *register_fd(int fd, size_t size_bytes, const void *caller)
{
    struct call call = call_begin(caller);
    void *placeholder = reserve_range(NULL, size_bytes);
    call_pass_fd(&call, fd);
    int status = call_ask(&call, "remote_register_fd",
                          WORD("address") "," WORD("size") ",\"fd\":%d", AS_WORD(placeholder),
                          AS_WORD(size_bytes), fd);
    if (status != 0 && placeholder)
        munmap(placeholder, size_bytes);
    call_end(&call);
    return status == 0 ? placeholder : NULL;
}

void *remote_register_fd(int fd, int size)
{
    return register_fd(fd, (size_t)size, CALLER);
}

void *remote_register_fd2(int fd, size_t size)
{
    return register_fd(fd, size, CALLER);
}

static int register_dma_handle(int fd, uint32_t size_bytes, uint32_t attributes, const void *caller)
{
    struct call call = call_begin_at(site_behind_stub(caller));
    call_pass_fd(&call, fd);
    int status = call_ask(&call, "remote_register_dma_handle",
                          "\"fd\":%d,\"size\":%u,\"attributes\":%u", fd, size_bytes, attributes);
    call_end(&call);
    return status;
}

int remote_register_dma_handle(int fd, uint32_t size)
{
    return register_dma_handle(fd, size, FASTRPC_ATTR_NONE, CALLER);
}

int remote_register_dma_handle_attr(int fd, uint32_t size, uint32_t attributes)
{
    return register_dma_handle(fd, size, attributes, CALLER);
}
