/* A memfd does not know DMA_BUF_IOCTL_SYNC, so the library answers it in the kernel's place. */

#include <errno.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "addresses.h"
#include "call.h"

enum { DMA_BUF_IOCTL_SYNC = 0x40086200 };

/* Returns 0, or the value for `errno`. */
static int sync_buffer(int fd, const void *argument, const void *caller)
{
    uint64_t flags;
    if (!copy_from_program(&flags, argument, sizeof flags))
        return EFAULT;
    struct call call = call_begin(caller);
    call_pass_fd(&call, fd);
    int status = call_ask(&call, "dma_buf_sync", WORD("flags"), flags);
    int error = status == 0 ? (int)call_result(&call, "value") : EIO;
    call_end(&call);
    return error;
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    int result = (int)syscall(SYS_ioctl, fd, request, argument);
    if (result >= 0 || errno != ENOTTY || (unsigned)request != DMA_BUF_IOCTL_SYNC)
        return result;
    errno = sync_buffer(fd, argument, CALLER);
    return errno ? -1 : 0;
}
