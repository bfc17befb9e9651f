/* What the FARF macros call. A device would write to its system log. */

#include <AEEStdErr.h>
#include <HAP_debug.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "shared/text.h"

/* Which run-time messages are on. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned enabled_levels;
static char **enabled_files;
static unsigned enabled_file_count;

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Writes one line, whether or not the text ends in a newline. */
void HAP_debug(const char *text, int level, const char *file, int line)
{
    (void)level;
    size_t length = strlen(text);
    if (length > 0 && text[length - 1] == '\n')
        length--;
    /* This is one write, so the lines of several threads and sessions do not mix. */
    char *whole = format("%s:%d: %.*s\n", base_name(file), line, (int)length, text);
    fputs(whole, stderr);
    free(whole);
}

static void print(int level, const char *file, int line, const char *pattern, va_list values)
{
    char *text;
    if (vasprintf(&text, pattern, values) < 0) {
        HAP_debug(pattern, level, file, line);
        return;
    }
    HAP_debug(text, level, file, line);
    free(text);
}

void HAP_debug_v2(int level, const char *file, int line, const char *pattern, ...)
{
    va_list values;
    va_start(values, pattern);
    print(level, file, line, pattern, values);
    va_end(values);
}

static bool is_enabled(int level, const char *file)
{
    pthread_mutex_lock(&lock);
    bool listed = enabled_file_count == 0;
    for (unsigned i = 0; i < enabled_file_count; i++)
        listed |= strcmp(enabled_files[i], base_name(file)) == 0;
    bool enabled = listed && enabled_levels >> (unsigned)level % HAP_LEVEL_RUNTIME & 1;
    pthread_mutex_unlock(&lock);
    return enabled;
}

void HAP_debug_runtime(int level, const char *file, int line, const char *pattern, ...)
{
    if (!is_enabled(level, file))
        return;
    va_list values;
    va_start(values, pattern);
    print(level, file, line, pattern, values);
    va_end(values);
}

int HAP_setFARFRuntimeLoggingParams(unsigned int mask, const char *files[],
                                    unsigned short file_count)
{
    if (file_count > 0 && !files)
        return AEE_EBADPARM;
    pthread_mutex_lock(&lock);
    while (enabled_file_count > 0)
        free(enabled_files[--enabled_file_count]);
    enabled_files = or_die(realloc(enabled_files, (file_count + 1) * sizeof *enabled_files));
    for (unsigned i = 0; i < file_count; i++)
        enabled_files[i] = or_die(strdup(base_name(files[i])));
    enabled_file_count = file_count;
    enabled_levels = mask;
    pthread_mutex_unlock(&lock);
    return AEE_SUCCESS;
}
