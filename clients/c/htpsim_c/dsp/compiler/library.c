/* The C library's functions on strings and bytes, with their accesses checked.
 *
 * The C library itself is not instrumented, so `htpsim cc` sends the user's calls here. A refused
 * store is left out. A refused load goes ahead, since it harms nothing.
 */
#include <stdlib.h>
#include <string.h>

#include "dsp/runtime/access.h"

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

size_t htpsim_strlen(const char *text)
{
    size_t length = strlen(text);
    access_check(ACCESS_LOAD, text, length + 1, CALLER);
    return length;
}

char *htpsim_strcpy(char *to, const char *from)
{
    size_t size_bytes = strlen(from) + 1;
    access_check(ACCESS_LOAD, from, size_bytes, CALLER);
    return access_check(ACCESS_STORE, to, size_bytes, CALLER) ? strcpy(to, from) : to;
}

char *htpsim_strncpy(char *to, const char *from, size_t size_bytes)
{
    size_t length = strnlen(from, size_bytes);
    access_check(ACCESS_LOAD, from, length < size_bytes ? length + 1 : length, CALLER);
    return access_check(ACCESS_STORE, to, size_bytes, CALLER) ? strncpy(to, from, size_bytes) : to;
}
