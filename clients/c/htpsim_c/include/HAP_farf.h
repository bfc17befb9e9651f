/* FARF(LEVEL, pattern, ...) logs a message as printf formats it, as in FARF(ERROR, "got %d", n). */
#ifndef HTPSIM_HAP_FARF_H
#define HTPSIM_HAP_FARF_H

#include "AEEStdDef.h"
#include "HAP_debug.h"

/* A level is compiled in if its macro is 1. To choose, define that before this header. */
#ifndef FARF_ALWAYS
#define FARF_ALWAYS 1
#endif
#ifndef FARF_LOW
#define FARF_LOW 0
#endif
#ifndef FARF_MEDIUM
#define FARF_MEDIUM 0
#endif
#ifndef FARF_HIGH
#ifdef _DEBUG
#define FARF_HIGH 1
#else
#define FARF_HIGH 0
#endif
#endif
#ifndef FARF_ERROR
#define FARF_ERROR 1
#endif
#ifndef FARF_FATAL
#define FARF_FATAL 1
#endif
#ifndef FARF_CRITICAL
#define FARF_CRITICAL 0
#endif
#ifndef FARF_RUNTIME_LOW
#define FARF_RUNTIME_LOW 1
#endif
#ifndef FARF_RUNTIME_MEDIUM
#define FARF_RUNTIME_MEDIUM 1
#endif
#ifndef FARF_RUNTIME_HIGH
#define FARF_RUNTIME_HIGH 1
#endif
#ifndef FARF_RUNTIME_ERROR
#define FARF_RUNTIME_ERROR 1
#endif
#ifndef FARF_RUNTIME_FATAL
#define FARF_RUNTIME_FATAL 1
#endif

#define FARF_ALWAYS_LEVEL HAP_LEVEL_HIGH
#define FARF_LOW_LEVEL HAP_LEVEL_LOW
#define FARF_MEDIUM_LEVEL HAP_LEVEL_MEDIUM
#define FARF_HIGH_LEVEL HAP_LEVEL_HIGH
#define FARF_ERROR_LEVEL HAP_LEVEL_ERROR
#define FARF_FATAL_LEVEL HAP_LEVEL_FATAL
#define FARF_CRITICAL_LEVEL HAP_LEVEL_CRITICAL
#define FARF_RUNTIME_LOW_LEVEL (HAP_LEVEL_RUNTIME + HAP_LEVEL_LOW)
#define FARF_RUNTIME_MEDIUM_LEVEL (HAP_LEVEL_RUNTIME + HAP_LEVEL_MEDIUM)
#define FARF_RUNTIME_HIGH_LEVEL (HAP_LEVEL_RUNTIME + HAP_LEVEL_HIGH)
#define FARF_RUNTIME_ERROR_LEVEL (HAP_LEVEL_RUNTIME + HAP_LEVEL_ERROR)
#define FARF_RUNTIME_FATAL_LEVEL (HAP_LEVEL_RUNTIME + HAP_LEVEL_FATAL)

#ifndef __FILENAME__
#define __FILENAME__ __FILE__
#endif

#define FARF(name, ...) HTPSIM_FARF_EXPAND(FARF_##name, FARF_##name##_LEVEL, __VA_ARGS__)

/* The preprocessor makes the choice, so the arguments of a level that is off need not compile. */
#define HTPSIM_FARF_EXPAND(on, ...) HTPSIM_FARF_CHOOSE(on, __VA_ARGS__)
#define HTPSIM_FARF_CHOOSE(on, ...) HTPSIM_FARF_IF_##on(__VA_ARGS__)
#define HTPSIM_FARF_IF_0(...) ((void)0)
#define HTPSIM_FARF_IF_1(level, ...)                                                               \
    do {                                                                                           \
        __typeof__(HAP_debug_v2) *htpsim_log =                                                     \
            (level) < HAP_LEVEL_RUNTIME ? HAP_debug_v2 : HAP_debug_runtime;                        \
        if (htpsim_log)                                                                            \
            htpsim_log((level) % HAP_LEVEL_RUNTIME, __FILENAME__, __LINE__, __VA_ARGS__);          \
    } while (0)

#endif
