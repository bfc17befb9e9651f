/* The C library's functions on bytes, strings and arrays, with their accesses checked.
 *
 * The C library itself is not instrumented, so `htpsim cc` sends the user's calls here. A refused
 * store is left out. A refused load goes ahead, since it harms nothing.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "dsp/runtime/access.h"

#define WHOLE ((size_t)PTRDIFF_MAX) /* As a limit on a string's bytes, this is none. */

/* These check what is too long for an inline check, such as a struct that is passed by value.
 * Like those, they return the address that the access must use.
 */
void *htpsim_before_range_load(void *address, size_t size_bytes)
{
    access_check(ACCESS_LOAD, address, size_bytes, CALLER);
    return address;
}

void *htpsim_before_range_store(void *address, size_t size_bytes)
{
    static _Thread_local void *scratch;
    if (access_check(ACCESS_STORE, address, size_bytes, CALLER))
        return address;
    return scratch = realloc(scratch, size_bytes);
}

int htpsim_memcmp(const void *left, const void *right, size_t size_bytes)
{
    access_check(ACCESS_LOAD, left, size_bytes, CALLER);
    access_check(ACCESS_LOAD, right, size_bytes, CALLER);
    return memcmp(left, right, size_bytes);
}

void *htpsim_memchr(const void *bytes, int wanted, size_t size_bytes)
{
    char *found = memchr(bytes, wanted, size_bytes);
    size_t read_bytes = found ? (size_t)(found - (const char *)bytes) + 1 : size_bytes;
    access_check(ACCESS_LOAD, bytes, read_bytes, CALLER);
    return found;
}

/* Checks the load of a string, or of its first `most_bytes`, and returns their length. */
static size_t checked_length(const char *text, size_t most_bytes, const void *site)
{
    size_t length = strnlen(text, most_bytes);
    access_check(ACCESS_LOAD, text, length < most_bytes ? length + 1 : length, site);
    return length;
}

size_t htpsim_strlen(const char *text)
{
    return checked_length(text, WHOLE, CALLER);
}

size_t htpsim_strnlen(const char *text, size_t most_bytes)
{
    return checked_length(text, most_bytes, CALLER);
}

/* A comparison reads only as far as the first difference. */
static int checked_comparison(const char *left, const char *right, size_t most_bytes,
                              const void *site)
{
    size_t same = 0;
    while (same < most_bytes && left[same] && left[same] == right[same])
        same++;
    size_t read_bytes = same < most_bytes ? same + 1 : same;
    access_check(ACCESS_LOAD, left, read_bytes, site);
    access_check(ACCESS_LOAD, right, read_bytes, site);
    return strncmp(left, right, most_bytes);
}

int htpsim_strcmp(const char *left, const char *right)
{
    return checked_comparison(left, right, WHOLE, CALLER);
}

int htpsim_strncmp(const char *left, const char *right, size_t most_bytes)
{
    return checked_comparison(left, right, most_bytes, CALLER);
}

char *htpsim_strchr(const char *text, int wanted)
{
    char *found = strchr(text, wanted);
    checked_length(text, found ? (size_t)(found - text) + 1 : WHOLE, CALLER);
    return found;
}

char *htpsim_strrchr(const char *text, int wanted)
{
    checked_length(text, WHOLE, CALLER);
    return strrchr(text, wanted);
}

char *htpsim_strstr(const char *text, const char *wanted)
{
    size_t wanted_length = checked_length(wanted, WHOLE, CALLER);
    char *found = strstr(text, wanted);
    checked_length(text, found ? (size_t)(found - text) + wanted_length : WHOLE, CALLER);
    return found;
}

char *htpsim_strdup(const char *text)
{
    checked_length(text, WHOLE, CALLER);
    return strdup(text);
}

/* Copies `length` bytes, and ends them with a zero. */
static void store_string(char *to, const char *from, size_t length, const void *site)
{
    if (access_check(ACCESS_STORE, to, length + 1, site)) {
        memmove(to, from, length);
        to[length] = '\0';
    }
}

char *htpsim_strcpy(char *to, const char *from)
{
    store_string(to, from, checked_length(from, WHOLE, CALLER), CALLER);
    return to;
}

char *htpsim_strncpy(char *to, const char *from, size_t size_bytes)
{
    checked_length(from, size_bytes, CALLER);
    return access_check(ACCESS_STORE, to, size_bytes, CALLER) ? strncpy(to, from, size_bytes) : to;
}

char *htpsim_strcat(char *to, const char *from)
{
    char *end = to + checked_length(to, WHOLE, CALLER);
    store_string(end, from, checked_length(from, WHOLE, CALLER), CALLER);
    return to;
}

char *htpsim_strncat(char *to, const char *from, size_t most_bytes)
{
    char *end = to + checked_length(to, WHOLE, CALLER);
    store_string(end, from, checked_length(from, most_bytes, CALLER), CALLER);
    return to;
}

/* Copies as much of a string as fits, and returns the length of the whole. */
static size_t store_what_fits(char *to, const char *from, size_t room_bytes, const void *site)
{
    size_t length = checked_length(from, WHOLE, site);
    if (room_bytes)
        store_string(to, from, MIN(length, room_bytes - 1), site);
    return length;
}

size_t htpsim_strlcpy(char *to, const char *from, size_t room_bytes)
{
    return store_what_fits(to, from, room_bytes, CALLER);
}

size_t htpsim_strlcat(char *to, const char *from, size_t room_bytes)
{
    size_t kept = checked_length(to, room_bytes, CALLER);
    return kept + store_what_fits(to + kept, from, room_bytes - kept, CALLER);
}

/* Checks the bytes that are printed, but not the strings that `%s` reads. */
static int checked_print(char *to, size_t room_bytes, const char *format, va_list values,
                         const void *site)
{
    va_list measured;
    va_copy(measured, values);
    int length = vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    size_t size_bytes = length < 0 ? 0 : MIN((size_t)length + 1, room_bytes);
    if (size_bytes && access_check(ACCESS_STORE, to, size_bytes, site))
        vsnprintf(to, size_bytes, format, values);
    return length;
}

int htpsim_vsnprintf(char *to, size_t room_bytes, const char *format, va_list values)
{
    return checked_print(to, room_bytes, format, values, CALLER);
}

int htpsim_vsprintf(char *to, const char *format, va_list values)
{
    return checked_print(to, WHOLE, format, values, CALLER);
}

int htpsim_snprintf(char *to, size_t room_bytes, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    int length = checked_print(to, room_bytes, format, values, CALLER);
    va_end(values);
    return length;
}

int htpsim_sprintf(char *to, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    int length = checked_print(to, WHOLE, format, values, CALLER);
    va_end(values);
    return length;
}

void htpsim_qsort(void *items, size_t count, size_t item_bytes,
                  int (*compare)(const void *, const void *))
{
    access_check(ACCESS_LOAD, items, count * item_bytes, CALLER);
    if (access_check(ACCESS_STORE, items, count * item_bytes, CALLER))
        qsort(items, count, item_bytes, compare);
}

/* The file may hold less than is asked for, and only what is read is a store. */
size_t htpsim_fread(void *to, size_t item_bytes, size_t count, FILE *file)
{
    char chunk[BUFSIZ];
    size_t wanted_bytes = item_bytes * count, done_bytes = 0, read_bytes;
    while ((read_bytes = fread(chunk, 1, MIN(sizeof chunk, wanted_bytes - done_bytes), file))) {
        if (access_check(ACCESS_STORE, (char *)to + done_bytes, read_bytes, CALLER))
            memcpy((char *)to + done_bytes, chunk, read_bytes);
        done_bytes += read_bytes;
    }
    return done_bytes ? done_bytes / item_bytes : 0;
}

size_t htpsim_fwrite(const void *from, size_t item_bytes, size_t count, FILE *file)
{
    access_check(ACCESS_LOAD, from, item_bytes * count, CALLER);
    return fwrite(from, item_bytes, count, file);
}
