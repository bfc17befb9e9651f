#include "freed.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

#include "call.h"

/* At least as many as the device keeps. It decides whether an address is still a freed one. */
enum { MOST_RANGES = 2048 };

static struct {
    _Atomic uintptr_t start, end;
} ranges[MOST_RANGES];
static size_t watched_count;
static struct sigaction earlier_action;

static bool is_watched(uintptr_t address)
{
    for (size_t index = 0; index < MOST_RANGES; index++)
        if (ranges[index].start <= address && address < ranges[index].end)
            return true;
    return false;
}

/* Tells whether code belongs to a library that only acts for the program, as `memcpy` does. */
static bool is_in_runtime(const void *return_address)
{
    static const char *const names[] = {"/libc.so", "/libc-", "/libcdsprpc.so", "san.so"};
    char *site = site_of(return_address);
    bool found = false;
    for (size_t index = 0; index < sizeof names / sizeof *names; index++)
        found = found || strstr(site, names[index]);
    free(site);
    return found;
}

/* Finds the program's innermost frame, from the one that the signal interrupted outwards. */
static _Unwind_Reason_Code find_caller(struct _Unwind_Context *frame, void *result)
{
    const void **caller = result;
    int interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(frame, &interrupted);
    if (!address || !(interrupted || *caller))
        return _URC_NO_REASON;
    /* A site is the byte before a return address, but this frame has the instruction's own. */
    *caller = (const void *)(address + (interrupted != 0));
    return is_in_runtime(*caller) ? _URC_NO_REASON : _URC_NORMAL_STOP;
}

static void pass_on(int number, siginfo_t *info, void *context)
{
    if (earlier_action.sa_handler == SIG_DFL || earlier_action.sa_handler == SIG_IGN) {
        /* A fault happens again when the handler returns. A signal from `kill` does not. */
        sigaction(number, &earlier_action, NULL);
        if (info->si_code <= 0)
            raise(number);
    } else if (earlier_action.sa_flags & SA_SIGINFO) {
        earlier_action.sa_sigaction(number, info, context);
    } else {
        earlier_action.sa_handler(number);
    }
}

/* Reporting is not async-signal-safe. It is done only for a fault in freed rpcmem, which cannot
 * happen inside `malloc`; every other fault, such as a garbage collector's, is passed on at once.
 */
static void on_fault(int number, siginfo_t *info, void *context)
{
    if (info->si_code == SEGV_ACCERR && is_watched((uintptr_t)info->si_addr)) {
        int saved_errno = errno;
        const void *caller = NULL;
        _Unwind_Backtrace(find_caller, &caller);
        call_report_invalid_access(info->si_addr, caller);
        errno = saved_errno;
    }
    pass_on(number, info, context);
}

static void handle_faults(void)
{
    sigaction(SIGSEGV, NULL, &earlier_action);
    struct sigaction action = earlier_action; /* For its mask and its flags. */
    action.sa_sigaction = on_fault;
    action.sa_flags |= SA_SIGINFO;
    sigaction(SIGSEGV, &action, NULL);
}

void freed_watch(const void *memory, size_t size_bytes)
{
    if (watched_count == 0)
        handle_faults();
    size_t index = watched_count++ % MOST_RANGES;
    ranges[index].start = (uintptr_t)memory;
    ranges[index].end = (uintptr_t)memory + size_bytes;
}
