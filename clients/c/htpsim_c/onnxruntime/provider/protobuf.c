#include "protobuf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

enum wire_type { VARINT = 0, WITH_LENGTH = 2, FOUR_BYTES = 5 };

/* A message's length is written last, so it always takes this many bytes. Parsers allow that. */
enum { LENGTH_BYTES = 5, MORE = 0x80 };

void append(struct bytes *out, const void *data, size_t size)
{
    if (size >= out->capacity - out->size) {
        out->capacity = 2 * (out->size + size) + 1;
        out->data = or_die(realloc(out->data, out->capacity));
    }
    if (size)
        memcpy(out->data + out->size, data, size);
    out->size += size;
    out->data[out->size] = '\0'; /* So that text can be used as a string. */
}

void append_text(struct bytes *out, const char *pattern, ...)
{
    char *text;
    va_list values;
    va_start(values, pattern);
    int length = vasprintf(&text, pattern, values);
    va_end(values);
    append(out, or_die(length < 0 ? NULL : text), (size_t)length);
    free(text);
}

static void put_varint(struct bytes *out, uint64_t value)
{
    do {
        uint8_t byte = (uint8_t)(value % MORE + (value >= MORE ? MORE : 0));
        append(out, &byte, 1);
    } while (value /= MORE);
}

static void put_key(struct bytes *out, unsigned field, enum wire_type type)
{
    put_varint(out, field << 3 | type);
}

void put_number(struct bytes *out, unsigned field, int64_t value)
{
    put_key(out, field, VARINT);
    put_varint(out, (uint64_t)value);
}

void put_float(struct bytes *out, unsigned field, float value)
{
    put_key(out, field, FOUR_BYTES);
    append(out, &value, sizeof value);
}

void put_bytes(struct bytes *out, unsigned field, const void *data, size_t size)
{
    put_key(out, field, WITH_LENGTH);
    put_varint(out, size);
    append(out, data, size);
}

void put_string(struct bytes *out, unsigned field, const char *text)
{
    put_bytes(out, field, text, strlen(text));
}

size_t begin_message(struct bytes *out, unsigned field)
{
    put_key(out, field, WITH_LENGTH);
    append(out, (char[LENGTH_BYTES]){0}, LENGTH_BYTES);
    return out->size;
}

void end_message(struct bytes *out, size_t start)
{
    size_t length = out->size - start;
    for (size_t left = LENGTH_BYTES; left; left--, length /= MORE)
        out->data[start - left] = (char)(length % MORE + (left > 1 ? MORE : 0));
}
