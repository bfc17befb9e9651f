#include "dsp/services/qurt/futex.h"

#include <qurt_error.h>
#include <qurt_futex.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FUTEX_WAIT_PRIVATE = 128, FUTEX_WAKE_PRIVATE = 129 };

void futex_wait(const void *word, unsigned expected)
{
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, NULL);
}

int futex_wake(const void *word, int count)
{
    /* Linux would wake one thread for a count of 0. */
    return count > 0 ? syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count) : 0;
}

int qurt_futex_wait(void *word, int expected)
{
    futex_wait(word, expected);
    return QURT_EOK;
}

int qurt_futex_wake(void *word, int count)
{
    return futex_wake(word, count);
}
