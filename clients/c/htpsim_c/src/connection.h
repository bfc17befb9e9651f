/* Connections to the device that HTPSIM_SOCKET and HTPSIM_DEVICE name. */
#pragma once

#include <stdint.h>

#include "frames.h"

/* A program may close every fd, as a daemon does, so the number alone does not name the socket. */
struct connection {
    int fd;
    uint64_t inode;
};

/* A connection that has said hello and then made its first call, or one whose fd is NO_FD.
 * `value` gets that of the call's reply. A failure is explained on standard error.
 */
struct connection connection_open(const char *call, const char *arguments, long *value);

/* Send a frame and take the reply. A refusal is explained, and gives false.
 * So does a broken connection, which is then closed and set to NO_FD.
 */
bool connection_exchange(struct connection *connection, const struct frame *request,
                         struct frame *reply);

/* Whether the program has closed its fd, which may be a file of the program's by now. */
bool connection_was_taken(const struct connection *connection);

void connection_close(struct connection *connection);
