/* A growing run of bytes, and the little of Protocol Buffers' encoding that an ONNX model needs. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* It starts as all zeros, and its owner frees `data`. */
struct bytes {
    char *data;
    size_t size, capacity;
};

void append(struct bytes *out, const void *data, size_t size);
void append_text(struct bytes *out, const char *pattern, ...) __attribute__((format(printf, 2, 3)));

/* Each of these appends one field, with the given number. */
void put_number(struct bytes *out, unsigned field, int64_t value);
void put_float(struct bytes *out, unsigned field, float value);
void put_bytes(struct bytes *out, unsigned field, const void *data, size_t size);
void put_string(struct bytes *out, unsigned field, const char *text);

/* The fields appended between these two make a nested message. Pass the first's result on. */
size_t begin_message(struct bytes *out, unsigned field);
void end_message(struct bytes *out, size_t start);
