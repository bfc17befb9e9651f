/* The little JSON that the library writes and reads. The caller frees each `char *` returned. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Ends the program if an allocation has failed, since no device would have said why. */
void *or_die(void *allocated);

char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2)));

/* Returns a JSON string with one character for each byte of `text`, or `null` for NULL. */
char *json_string(const char *text);

static inline const char *json_bool(bool value)
{
    return value ? "true" : "false";
}

/* Returns the number after `"key":`, or 0. It is for messages whose values are all numbers. */
int64_t json_number(const char *json, const char *key);

/* Returns the string after `"key":`, with its escapes left in, or NULL. */
char *json_raw_string(const char *json, const char *key);
