/* Runs the host's calls: the skel's `open`, its `close` and its methods. */
#pragma once

#include "remote.h"

/* The skeleton's function that takes every call. */
typedef int skel_entry(remote_handle64 handle, uint32_t scalars, remote_arg *arguments);

/* Has the device's events start the threads that run calls. */
void host_calls_listen(skel_entry *entry);

/* Lets the calls run, now that the skel's constructors have. */
void host_calls_allow(void);
