#include "dsp/runtime/debugger.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { POLL_US = 50000 };

static bool is_traced(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    int tracer = 0;
    char line[256];
    while (status && fgets(line, sizeof line, status))
        sscanf(line, "TracerPid: %d", &tracer);
    if (status)
        fclose(status);
    return tracer != 0;
}

void debugger_wait_if_asked(void)
{
    const char *wait = getenv("HTPSIM_DSP_WAIT");
    if (!wait || !*wait)
        return;
    /* Many systems let only a process's ancestors attach, unless it allows others. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    fprintf(stderr, "htpsim: %s waits for a debugger: gdb /proc/%d/exe %d\n",
            program_invocation_name, getpid(), getpid());
    while (!is_traced())
        usleep(POLL_US);
}
