/* Lets the user attach a debugger before any of the skel's code has run. */
#pragma once

/* If HTPSIM_DSP_WAIT is set, says how to attach gdb, and waits until it is attached. */
void debugger_wait_if_asked(void);
