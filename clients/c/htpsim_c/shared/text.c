#include "text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *or_die(void *allocated)
{
    if (!allocated) {
        fputs("htpsim: the program is out of memory\n", stderr);
        abort();
    }
    return allocated;
}

char *format(const char *pattern, ...)
{
    char *text;
    va_list values;
    va_start(values, pattern);
    int length = vasprintf(&text, pattern, values);
    va_end(values);
    return or_die(length < 0 ? NULL : text);
}

char *json_string(const char *text)
{
    if (!text)
        return format("null");
    char *json = or_die(malloc(strlen(text) * strlen("\\u00ff") + sizeof "\"\""));
    char *end = stpcpy(json, "\"");
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
        if (*byte < ' ' || *byte > '~' || *byte == '"' || *byte == '\\')
            end += sprintf(end, "\\u%04x", *byte);
        else
            *end++ = (char)*byte;
    }
    strcpy(end, "\"");
    return json;
}

static const char *value_of(const char *json, const char *key)
{
    size_t length = strlen(key);
    for (const char *quote = strchr(json, '"'); quote; quote = strchr(quote + 1, '"')) {
        const char *name = quote + 1;
        if (strncmp(name, key, length) == 0 && strncmp(name + length, "\":", 2) == 0)
            return name + length + 2;
    }
    return NULL;
}

int64_t json_number(const char *json, const char *key)
{
    const char *value = value_of(json, key);
    if (!value)
        return 0;
    /* `strtoull` wraps a negative number round, so both it and a high pointer survive. */
    return *value == 't' ? 1 : (int64_t)strtoull(value, NULL, 10);
}

char *json_raw_string(const char *json, const char *key)
{
    const char *value = value_of(json, key);
    if (!value || *value++ != '"')
        return NULL;
    size_t length = 0;
    while (value[length] && value[length] != '"')
        length += value[length] == '\\' && value[length + 1] ? 2 : 1;
    return or_die(strndup(value, length));
}
