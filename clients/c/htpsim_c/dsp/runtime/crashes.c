#include "dsp/runtime/crashes.h"

#include <dirent.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "dsp/runtime/channel.h"
#include "dsp/runtime/connections.h"
#include "dsp/runtime/regions.h"
#include "dsp/runtime/threads.h"

enum {
    MOST_REASON_BYTES = 600, /* As JSON, each may take six. */
    LARGEST_FRAME_BYTES = 16 << 20,
    WRITE_FAULT = 2,
    SEND_STACK_SIGNAL = SIGUSR2,
};

static int stacks_connection;
static sem_t stack_sent;

_Noreturn void channel_crash(const void *site, const char *reason, ...)
{
    char text[MOST_REASON_BYTES];
    va_list values;
    va_start(values, reason);
    vsnprintf(text, sizeof text, reason, values);
    va_end(values);
    struct backtrace trace;
    backtrace_from(&trace, site);
    requests_send_crash(&trace, format("\"reason\":%s", json_string(text)));
    fprintf(stderr, "htpsim: the DSP code crashed: %s\n", text);
    abort();
}

static bool overflowed_stack(uintptr_t address, const greg_t *registers)
{
    uintptr_t low = threads_stack().low, pointer = (uintptr_t)registers[REG_ESP];
    return address < low && low - address <= LARGEST_FRAME_BYTES && pointer < low + getpagesize();
}

static void describe_fault(char *fields, uintptr_t address, const greg_t *registers)
{
    const char *action = registers[REG_ERR] & WRITE_FAULT ? "stored to" : "loaded from";
    if (address == (uintptr_t)registers[REG_EIP])
        action = "jumped to";
    struct place place = regions_locate(address);
    sprintf(fields, "\"reason\":\"it %s address 0x%x, which it may not\"," PLACE("place"), action,
            (unsigned)address, AS_PLACE(place));
}

static const char *reason_for(int signal)
{
    switch (signal) {
    case SIGABRT:
        return "it called abort(), or an assertion failed";
    case SIGFPE:
        return "an integer division overflowed, or a library divided by zero, on x86";
    case SIGSEGV:
    case SIGBUS:
        return "it made a bad access to memory";
    default:
        return "it reached a trap, or an instruction that this machine lacks";
    }
}

static void on_fatal_signal(int number, siginfo_t *info, void *context)
{
    const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    uintptr_t address = (uintptr_t)info->si_addr;
    bool is_fault =
        number == SIGSEGV && (info->si_code == SEGV_MAPERR || info->si_code == SEGV_ACCERR);
    char fields[MOST_REASON_BYTES];
    if (is_fault && overflowed_stack(address, registers))
        sprintf(fields, "\"reason\":\"its stack overflowed\"");
    else if (is_fault)
        describe_fault(fields, address, registers);
    else
        sprintf(fields, "\"reason\":\"%s\"", reason_for(number));
    struct backtrace trace;
    backtrace_interrupted(&trace, context);
    requests_send_crash(&trace, fields);
    signal(number, SIG_DFL);
    raise(number);
}

static void send_own_stack(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    struct backtrace trace;
    char header[sizeof trace.json + 2];
    backtrace_interrupted(&trace, context);
    sprintf(header, "{%s}", trace.json);
    frame_send(stacks_connection, &(struct frame){.header = header, .fd = NO_FD});
    sem_post(&stack_sent);
}

/* Has each thread in turn send its stack over the event's fd. */
static void send_stacks(struct frame *event)
{
    stacks_connection = event->fd;
    DIR *threads = opendir("/proc/self/task");
    for (struct dirent *entry; threads && (entry = readdir(threads));) {
        int thread = atoi(entry->d_name);
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_sec++;
        if (thread && syscall(SYS_tgkill, getpid(), thread, SEND_STACK_SIGNAL) == 0)
            sem_timedwait(&stack_sent, &deadline);
    }
    if (threads)
        closedir(threads);
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *))
{
    int flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    sigaction(number, &(struct sigaction){.sa_sigaction = handler, .sa_flags = flags}, NULL);
}

void crashes_listen(void)
{
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
    for (size_t index = 0; index < sizeof fatal / sizeof *fatal; index++)
        handle(fatal[index], on_fatal_signal);
    handle(SEND_STACK_SIGNAL, send_own_stack);
    sigset_t none; /* The mask came from the thread of the host that started the process. */
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    sem_init(&stack_sent, 0, 0);
    channel_on_event("send_stacks", send_stacks);
}
