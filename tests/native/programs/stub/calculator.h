/* An interface, as a header that was generated from IDL would declare it. */
#pragma once

#include <AEEStdDef.h>
#include <remote.h>

#define calculator_URI "file:///libcalculator_skel.so?calculator_skel_handle_invoke&_modver=1.0"

typedef struct calculator_labels {
    _cstring_t narrow;
    _wstring_t wide;
} calculator_labels;

#ifdef __cplusplus
extern "C" {
#endif

int calculator_open(const char *uri, remote_handle64 *handle);
int calculator_close(remote_handle64 handle);
AEEResult calculator_sum(remote_handle64 handle, const int32 *values, int count, int64 *total);
AEEResult calculator_clear(remote_handle64 handle);

#ifdef __cplusplus
}
#endif
