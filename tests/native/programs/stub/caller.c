/* A program that calls the stub, and logs what it gets. It is both C and C++. */
#define FARF_MEDIUM 1
#define __FILENAME__ "caller"

#include <AEEStdErr.h>
#include <HAP_farf.h>
#include <rpcmem.h>

#include "calculator.h"

int main(void)
{
    domain_t cdsp = {CDSP_DOMAIN_ID, CDSP_DOMAIN};
    char uri[sizeof calculator_URI + MAX_DOMAIN_URI_SIZE];
    snprintf(uri, sizeof uri, "%s%s", calculator_URI, cdsp.uri);
    remote_handle64 handle;
    if (calculator_open(uri, &handle) != AEE_SUCCESS)
        return 1;

    int32 *values = (int32 *)rpcmem_alloc_def(1000 * sizeof *values);
    for (int32 index = 0; index < 1000; index++)
        values[index] = index;
    int64 total = 0;
    boolean summed = calculator_sum(handle, values, 1000, &total) == AEE_SUCCESS ? TRUE : FALSE;
    uint32 cleared = calculator_clear(handle);

#line 1
    FARF(ALWAYS, "summed %d, total %lld", summed, total);
    if (cleared == DSP_AEE_EOFFSET + AEE_EUNSUPPORTED)
        FARF(MEDIUM, "the DSP cannot clear");
    else
        FARF(ERROR, "clear gave %#x", cleared);
    FARF(LOW, "%d", a_name_that_only_debug_builds_declare);
    rpcmem_free(values);
    return calculator_close(handle);
}
