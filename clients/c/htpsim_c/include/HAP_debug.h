/* The functions behind FARF, the logging macro of HAP_farf.h. */
#ifndef HTPSIM_HAP_DEBUG_H
#define HTPSIM_HAP_DEBUG_H

#include <stdarg.h>
#include <stdio.h>

#include "AEEStdDef.h"

#ifdef __cplusplus
extern "C" {
#endif

#define HAP_LEVEL_LOW 0
#define HAP_LEVEL_MEDIUM 1
#define HAP_LEVEL_HIGH 2
#define HAP_LEVEL_ERROR 3
#define HAP_LEVEL_FATAL 4
#define HAP_LEVEL_CRITICAL 5

/* Added to a level, it marks a message that only the device's configuration turns on. */
#define HAP_LEVEL_RUNTIME 32

/* The length at which a device cuts a message off. htpsim prints all of it. */
#define MAX_FARF_LEN 256

/* On the host both are weak, because generated stubs test the address before they log. */
#ifdef __hexagon__
#define HTPSIM_LOGS
#else
#define HTPSIM_LOGS __attribute__((weak))
#endif

/* Print a message on standard error. */
HTPSIM_LOGS void HAP_debug_v2(int level, const char *file, int line, const char *pattern, ...);

/* Print a message if run-time messages are on, which only DSP code can ask for. */
HTPSIM_LOGS void HAP_debug_runtime(int level, const char *file, int line, const char *pattern, ...);

#ifdef __hexagon__
/* Print `text` as it is. */
void HAP_debug(const char *text, int level, const char *file, int line);

/* Turn on the run-time messages of each level whose bit is set in `mask`. If `file_count` is not
 * 0, only the messages of those files are turned on.
 */
int HAP_setFARFRuntimeLoggingParams(unsigned int mask, const char *files[],
                                    unsigned short file_count);
#endif

#ifdef __cplusplus
}
#endif

#endif
