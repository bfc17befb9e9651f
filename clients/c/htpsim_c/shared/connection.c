#include "connection.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "addresses.h"
#include "text.h"

enum { PROTOCOL_VERSION = 1, FIRST_HIGH_FD = 256 };

/* Programs count on the low numbers: for a standard stream that is closed, or for `dup2`. */
static int moved_high(int fd)
{
    int half_the_limit = getdtablesize() / 2;
    int lowest = half_the_limit < FIRST_HIGH_FD ? half_the_limit : FIRST_HIGH_FD;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, lowest);
    if (moved < 0)
        return fd;
    close(fd);
    return moved;
}

static struct connection connect_to(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    fd = fd < 0 ? NO_FD : moved_high(fd);
    struct connection connection = {fd, fd == NO_FD ? 0 : inode_of(fd)};
    if (fd == NO_FD || connect(fd, (struct sockaddr *)&address, sizeof address) < 0) {
        fprintf(stderr, "htpsim: cannot reach the device at %s: %s\n", path, strerror(errno));
        connection_close(&connection);
    }
    return connection;
}

/* Sends one of the opening requests and frees `header`. A refusal closes the connection. */
static long open_with(struct connection *connection, char *header)
{
    struct frame request = {.header = header, .fd = NO_FD}, reply;
    long value = 0;
    if (connection_exchange(connection, &request, &reply)) {
        value = json_number(reply.header, "value");
        frame_release(&reply);
    } else {
        connection_close(connection);
    }
    free(header);
    return value;
}

struct connection connection_open(const char *call, const char *arguments, long *value)
{
    const char *path = getenv("HTPSIM_SOCKET"), *device_id = getenv("HTPSIM_DEVICE");
    if (!path) {
        fputs("htpsim: this libcdsprpc.so is a stand-in, and HTPSIM_SOCKET names no device. "
              "Start the program with `htpsim run -- PROGRAM`.\n",
              stderr);
        return (struct connection){.fd = NO_FD};
    }
    struct connection connection = connect_to(path);
    char *device = json_string(device_id ? device_id : "default");
    open_with(&connection, format("{\"call\":\"hello\",\"seq\":1,\"version\":%d,\"device\":%s}",
                                  PROTOCOL_VERSION, device));
    free(device);
    *value = open_with(&connection,
                       format("{\"call\":\"%s\",\"seq\":2,\"args\":{%s}}", call, arguments));
    return connection;
}

bool connection_exchange(struct connection *connection, const struct frame *request,
                         struct frame *reply)
{
    *reply = (struct frame){.fd = NO_FD};
    if (connection->fd == NO_FD)
        return false;
    if (!frame_send(connection->fd, request) || !frame_receive(connection->fd, reply)) {
        fprintf(stderr, "htpsim: the device has gone (%s), so calls fail\n", strerror(errno));
        connection_close(connection);
        return false;
    }
    char *refusal = json_raw_string(reply->header, "detail");
    if (!refusal)
        return true;
    fprintf(stderr, "htpsim: %s\n", refusal);
    free(refusal);
    frame_release(reply);
    return false;
}

bool connection_was_taken(const struct connection *connection)
{
    return connection->fd != NO_FD && inode_of(connection->fd) != connection->inode;
}

void connection_close(struct connection *connection)
{
    if (connection->fd != NO_FD && !connection_was_taken(connection))
        close(connection->fd);
    connection->fd = NO_FD;
}
