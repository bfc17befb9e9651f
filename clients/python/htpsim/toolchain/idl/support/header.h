#include <AEEStdDef.h>
#include <AEEStdErr.h>
#include <remote.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Strings and dma handles that are elements. The guards are those of qaic's headers. */
#if !defined(__QAIC_STRING1_OBJECT_DEFINED__) && !defined(__STRING1_OBJECT__)
#define __QAIC_STRING1_OBJECT_DEFINED__
typedef struct _cstring1_s {
    char *data;
    int dataLen;
} _cstring1_t;
#endif

#if !defined(__QAIC_WSTRING1_OBJECT_DEFINED__) && !defined(__WSTRING1_OBJECT__)
#define __QAIC_WSTRING1_OBJECT_DEFINED__
typedef struct _wstring1_s {
    _wchar_t *data;
    int dataLen;
} _wstring1_t;
#endif

#if !defined(__QAIC_DMAHANDLE1_OBJECT_DEFINED__) && !defined(__DMAHANDLE1_OBJECT__)
#define __QAIC_DMAHANDLE1_OBJECT_DEFINED__
typedef struct _dmahandle1_s {
    int fd;
    uint32_t offset;
    uint32_t len;
} _dmahandle1_t;
#endif

/* Code that was written for qaic may wrap its functions in these. */
#ifndef __QAIC_IMPL
#define __QAIC_IMPL(function) function
#endif
#ifndef __QAIC_IMPL_EXPORT
#define __QAIC_IMPL_EXPORT
#endif
#ifndef __QAIC_IMPL_ATTRIBUTE
#define __QAIC_IMPL_ATTRIBUTE
#endif
