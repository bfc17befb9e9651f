/* The basic types that stubs generated from IDL, and their callers, are written in. */
#ifndef HTPSIM_AEESTDDEF_H
#define HTPSIM_AEESTDDEF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What a method returns: 0, or a code from AEEStdErr.h. */
typedef int AEEResult;

typedef uint32_t AEEUID;
typedef uint32_t AEEIID;
typedef uint32_t AEECLSID;
typedef uint32_t AEEPRIVID;

/* IDL's wide characters have 16 bits. */
typedef uint16_t AECHAR;
typedef uint16_t _wchar_t;
#define MIN_AECHAR 0
#define MAX_AECHAR UINT16_MAX

/* A string inside a sequence or a union. Lengths count characters, with the terminator. */
#ifndef __QIDL_STRING_OBJECT_DEFINED__
#define __QIDL_STRING_OBJECT_DEFINED__
typedef struct _cstring_s {
    char *data;
    int dataLen;    /* The room at `data`. */
    int dataLenReq; /* Out: the room that the whole result needs. */
} _cstring_t;

typedef struct _wstring_s {
    _wchar_t *data;
    int dataLen;
    int dataLenReq;
} _wstring_t;
#endif

/* qualcomm/fastrpc dropped the names below in 2025, but code that is older still uses them.
 * A program that has its own `uint32` defines _UINT32_DEFINED first, and so on for each.
 */
#ifndef _INT8_DEFINED
#define _INT8_DEFINED
typedef int8_t int8;
#endif
#ifndef _UINT8_DEFINED
#define _UINT8_DEFINED
typedef uint8_t uint8;
#endif
#ifndef _INT16_DEFINED
#define _INT16_DEFINED
typedef int16_t int16;
#endif
#ifndef _UINT16_DEFINED
#define _UINT16_DEFINED
typedef uint16_t uint16;
#endif
#ifndef _INT32_DEFINED
#define _INT32_DEFINED
typedef int32_t int32;
#endif
#ifndef _UINT32_DEFINED
#define _UINT32_DEFINED
typedef uint32_t uint32;
#endif
#ifndef _INT64_DEFINED
#define _INT64_DEFINED
typedef long long int64; /* Not int64_t, which is `long` here: callers print it with %lld. */
#endif
#ifndef _UINT64_DEFINED
#define _UINT64_DEFINED
typedef unsigned long long uint64;
#endif
#ifndef _BYTE_DEFINED
#define _BYTE_DEFINED
typedef uint8_t byte;
#endif
#ifndef _BOOLEAN_DEFINED
#define _BOOLEAN_DEFINED
typedef uint8_t boolean;
#endif

#ifndef TRUE
#define TRUE 1
#endif
#ifndef FALSE
#define FALSE 0
#endif

#ifndef MAX_INT32
#define MIN_INT8 INT8_MIN
#define MAX_INT8 INT8_MAX
#define MAX_UINT8 UINT8_MAX
#define MIN_INT16 INT16_MIN
#define MAX_INT16 INT16_MAX
#define MAX_UINT16 UINT16_MAX
#define MIN_INT32 INT32_MIN
#define MAX_INT32 INT32_MAX
#define MAX_UINT32 UINT32_MAX
#define MIN_INT64 (-MAX_INT64 - 1)
#define MAX_INT64 0x7FFFFFFFFFFFFFFFLL
#define MAX_UINT64 0xFFFFFFFFFFFFFFFFULL
#endif

/* A calling convention, which only Windows needs. */
#ifndef CDECL
#define CDECL
#endif

/* The present line as a string, such as "stub.c:12". */
#define __STR__(text) #text
#define __TOSTR__(macro) __STR__(macro)
#define __FILE_LINE__ __FILE__ ":" __TOSTR__(__LINE__)

#endif
