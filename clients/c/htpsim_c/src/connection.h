/* Connections to the device that HTPSIM_SOCKET and HTPSIM_DEVICE name. */
#pragma once

#include "frames.h"

/* A connection that has said hello and then made its first call, or NO_FD.
 * `value` gets that of the call's reply. A failure is explained on standard error.
 */
int connection_open(const char *call, const char *arguments, long *value);

/* Send a frame and take the reply. A refusal is explained, and gives false.
 * So does a broken connection, which is then closed and set to NO_FD.
 */
bool connection_exchange(int *connection, const struct frame *request, struct frame *reply);

void connection_close(int *connection);
