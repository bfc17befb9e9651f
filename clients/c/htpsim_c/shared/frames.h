/* A frame is two little-endian 32-bit lengths, a JSON header, raw bytes and perhaps an fd. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { NO_FD = -1 };

struct frame {
    char *header;
    void *payload;
    size_t payload_bytes;
    int fd;
};

bool frame_send(int connection, const struct frame *frame);

/* On success, the frame is the caller's to release. */
bool frame_receive(int connection, struct frame *frame);
void frame_release(struct frame *frame);
