/* What the FARF macros call. A device would write to its system log. */

#include <stdarg.h>
#include <stdio.h>

void HAP_debug_v2(int level, const char *file, int line, const char *pattern, ...)
{
    (void)level;
    va_list values;
    va_start(values, pattern);
    flockfile(stderr);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, pattern, values);
    fputc('\n', stderr);
    funlockfile(stderr);
    va_end(values);
}

/* Run-time messages are off until a device's configuration turns them on. */
void HAP_debug_runtime(int level, const char *file, int line, const char *pattern, ...)
{
    (void)level, (void)file, (void)line, (void)pattern;
}
