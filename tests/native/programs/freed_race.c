/* Touches rpcmem at the very moment when `rpcmem_free` takes it away, as another thread may. */
#include "check.h"

#include <sys/syscall.h>

static char *volatile memory;

/* The library calls this in place of libc's. */
void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    void *range = (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
    if (range == memory)
        *memory = 1;
    return range;
}

SCENARIO(touching_rpcmem_as_it_is_freed)
{
    memory = ALLOC(PAGE);
    rpcmem_free(memory);
}
