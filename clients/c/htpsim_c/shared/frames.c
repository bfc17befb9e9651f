#include "frames.h"

#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "text.h"

union room_for_fd {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static void skip_sent(struct msghdr *message, size_t sent)
{
    while (message->msg_iovlen && sent >= message->msg_iov->iov_len) {
        sent -= message->msg_iov++->iov_len;
        message->msg_iovlen--;
    }
    if (message->msg_iovlen) {
        message->msg_iov->iov_base = (char *)message->msg_iov->iov_base + sent;
        message->msg_iov->iov_len -= sent;
    }
    message->msg_control = NULL;
    message->msg_controllen = 0;
}

bool frame_send(int connection, const struct frame *frame)
{
    size_t header_bytes = strlen(frame->header);
    uint32_t lengths[] = {htole32((uint32_t)header_bytes), htole32((uint32_t)frame->payload_bytes)};
    struct iovec parts[] = {
        {lengths, sizeof lengths},
        {frame->header, header_bytes},
        {frame->payload, frame->payload_bytes},
    };
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = sizeof parts / sizeof *parts};
    union room_for_fd control = {.bytes = {0}};
    if (frame->fd != NO_FD) {
        control.header.cmsg_len = CMSG_LEN(sizeof(int));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &frame->fd, sizeof(int));
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    while (message.msg_iovlen) {
        ssize_t sent = sendmsg(connection, &message, MSG_NOSIGNAL);
        if (sent >= 0)
            skip_sent(&message, (size_t)sent);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

/* An fd that comes with the bytes is put in `fd`. */
static bool receive_exactly(int connection, void *into, size_t size_bytes, int *fd)
{
    struct iovec rest = {into, size_bytes};
    while (rest.iov_len) {
        union room_for_fd control;
        struct msghdr message = {
            .msg_iov = &rest,
            .msg_iovlen = 1,
            .msg_control = &control,
            .msg_controllen = sizeof control,
        };
        ssize_t received = recvmsg(connection, &message, MSG_CMSG_CLOEXEC);
        if (received < 0 && errno == EINTR)
            continue;
        if (received == 0)
            errno = ECONNRESET;
        if (received <= 0)
            return false;
        if (CMSG_FIRSTHDR(&message) && control.header.cmsg_len == CMSG_LEN(sizeof(int)))
            memcpy(fd, CMSG_DATA(&control.header), sizeof(int));
        rest = (struct iovec){(char *)rest.iov_base + received, rest.iov_len - (size_t)received};
    }
    return true;
}

/* This is quicker than waiting in recvmsg, where Linux also wakes a thread, for nothing, when the
 * other end reads what that thread has sent. Any failure is left for recvmsg to find. */
static void wait_for_frame(int connection)
{
    if (connection != NO_FD)
        poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, -1);
}

bool frame_receive(int connection, struct frame *frame)
{
    uint32_t lengths[2];
    *frame = (struct frame){.fd = NO_FD};
    wait_for_frame(connection);
    if (receive_exactly(connection, lengths, sizeof lengths, &frame->fd)) {
        size_t header_bytes = le32toh(lengths[0]);
        frame->header = or_die(calloc(header_bytes + 1, 1));
        frame->payload_bytes = le32toh(lengths[1]);
        frame->payload = or_die(malloc(frame->payload_bytes + 1));
        if (receive_exactly(connection, frame->header, header_bytes, &frame->fd) &&
            receive_exactly(connection, frame->payload, frame->payload_bytes, &frame->fd))
            return true;
    }
    frame_release(frame);
    return false;
}

void frame_release(struct frame *frame)
{
    free(frame->header);
    free(frame->payload);
    if (frame->fd != NO_FD)
        close(frame->fd);
    *frame = (struct frame){.fd = NO_FD};
}
