/* On a chip that is not IO-coherent: the bytes that the CPU has written, and not yet synced. */
#pragma once

#include "dsp/runtime/access.h"

/* Reports a load of such bytes. Returns false if the device refuses it. */
bool unsynced_check(const struct access *load);

/* Has the device's events say where those bytes are. */
void unsynced_listen(void);
