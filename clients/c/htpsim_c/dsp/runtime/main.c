/* A skel's process. The device starts it, and kills it when the skel's last handle is closed. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "dsp/runtime/connections.h"
#include "dsp/runtime/crashes.h"
#include "dsp/runtime/debugger.h"
#include "dsp/runtime/host_calls.h"
#include "dsp/runtime/regions.h"
#include "dsp/runtime/unsynced.h"

/* Raise it, here and in the device's `skel.py`, with any change to the messages between them. */
__attribute__((used, retain, section(".htpsim.protocol"))) static const uint32_t protocol = 1;

skel_entry htpsim_skel_invoke; /* `htpsim cc` defines it. */

/* This runs before the skel's own constructors, which may call the device, or crash. */
__attribute__((constructor(101))) static void connect_to_device(void)
{
    const char *channel = getenv("HTPSIM_DSP_CHANNEL");
    int requests, events, device;
    if (!channel || sscanf(channel, "%d %d %d", &requests, &events, &device) != 3) {
        fprintf(stderr, "%s is a skel. Give it to htpsim as a kernel.\n", program_invocation_name);
        _exit(EXIT_FAILURE);
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != device) /* It died before that. */
        _exit(EXIT_FAILURE);
    prctl(PR_SET_NAME, program_invocation_short_name);
    setvbuf(stdout, NULL, _IOLBF, 0);
    requests_use(requests);
    events_use(events);
    crashes_listen();
    regions_listen();
    unsynced_listen();
    host_calls_listen(htpsim_skel_invoke);
    debugger_wait_if_asked();
}

int main(void)
{
    events_start();
    host_calls_allow();
    for (;;)
        pause();
}
