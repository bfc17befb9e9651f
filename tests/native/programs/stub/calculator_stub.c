/* A stub that needs from the headers what the stubs of Qualcomm's IDL compiler need. */
#include "calculator.h"

#include "AEEStdErr.h"
#include "HAP_farf.h"

enum { SUM = 2, CLEAR = 3 };

static AEEResult invoke(remote_handle64 handle, uint32 scalars, remote_arg *arguments)
{
    AEEResult status = __QAIC_REMOTE(remote_handle64_invoke)(handle, scalars, arguments);
    if (status != AEE_SUCCESS && 0 != HAP_debug_v2)
        FARF(RUNTIME_ERROR, "%s: error %#x", __FILE_LINE__, status);
    return status;
}

int calculator_open(const char *uri, remote_handle64 *handle)
{
    return __QAIC_REMOTE(remote_handle64_open)(uri, handle);
}

int calculator_close(remote_handle64 handle)
{
    return __QAIC_REMOTE(remote_handle64_close)(handle);
}

AEEResult calculator_sum(remote_handle64 handle, const int32 *values, int count, int64 *total)
{
    if (count < 0 || count > MAX_INT32 / (int)sizeof *values)
        return AEE_EBADITEM;
    remote_arg arguments[] = {{{&count, sizeof count}},
                              {{(void *)values, count * sizeof *values}},
                              {{total, sizeof *total}}};
    return invoke(handle, REMOTE_SCALARS_MAKEX(0, SUM, 2, 1, 0, 0), arguments);
}

AEEResult calculator_clear(remote_handle64 handle)
{
    return invoke(handle, REMOTE_SCALARS_MAKEX(0, CLEAR, 0, 0, 0, 0), NULL);
}
