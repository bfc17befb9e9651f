#include "call.h"
#include "remote.h"

int fastrpc_mmap(int domain, int fd, void *memory, int offset, size_t size,
                 enum fastrpc_map_flags flags)
{
    struct call call = call_begin(CALLER);
    call_pass_fd(&call, fd);
    int status = call_ask(&call, "fastrpc_mmap",
                          "\"domain\":%d,\"last_domain\":%d,\"fd\":%d,\"offset\":%d,\"flags\":%u,"
                          WORD("address") "," WORD("size"),
                          domain, last_domain, fd, offset, (unsigned)flags, AS_WORD(memory),
                          AS_WORD(size));
    call_end(&call);
    return status;
}

int fastrpc_munmap(int domain, int fd, void *memory, size_t size)
{
    (void)memory, (void)size;
    struct call call = call_begin(CALLER);
    int status = call_ask(&call, "fastrpc_munmap", "\"domain\":%d,\"last_domain\":%d,\"fd\":%d",
                          domain, last_domain, fd);
    call_end(&call);
    return status;
}
