/* Connections to the device that HTPSIM_SOCKET and HTPSIM_DEVICE name. */
#pragma once

#include <stdint.h>

#include "frames.h"

/* A program may close every fd, as a daemon does, so the number alone does not name the socket. */
struct connection {
    int fd;
    uint64_t inode;
};

/* Connects, says hello and makes a first call, whose reply's `value` is stored in `*value`.
 * On failure it explains on standard error, and the connection's fd is NO_FD.
 */
struct connection connection_open(const char *call, const char *arguments, long *value);

/* Sends a frame and receives the reply. If the device refuses, or the connection breaks, it
 * explains on standard error and returns false. A broken connection is also closed.
 */
bool connection_exchange(struct connection *connection, const struct frame *request,
                         struct frame *reply);

/* Tells whether the program has closed the connection's fd, and perhaps reused its number. */
bool connection_was_taken(const struct connection *connection);

void connection_close(struct connection *connection);
