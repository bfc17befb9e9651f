/* Reports the scalar code that x86 and Hexagon treat differently. */
#include "dsp/runtime/access.h"
#include "dsp/runtime/channel.h"
#include "dsp/runtime/regions.h"

static bool check_scalar(enum access_kind kind, void *address, size_t size_bytes, const void *site)
{
    unsigned low_bits = (uintptr_t)address & (size_bytes - 1);
    if (low_bits) {
        struct place place = regions_locate((uintptr_t)address);
        channel_report(site, "dsp_misaligned_scalar",
                       "\"kind\":\"%s\",\"size\":%zu,\"low_bits\":%u," PLACE("place"),
                       access_writes(kind) ? "store" : "load", size_bytes, low_bits,
                       AS_PLACE(place));
    }
    return access_check(kind, address, size_bytes, site);
}

void *htpsim_inspect_scalar_load(void *address, unsigned size_bytes)
{
    static uint64_t zeros;
    return check_scalar(ACCESS_LOAD, address, size_bytes, CALLER) ? address : &zeros;
}

void *htpsim_inspect_scalar_store(void *address, unsigned size_bytes)
{
    static uint64_t discarded;
    return check_scalar(ACCESS_STORE, address, size_bytes, CALLER) ? address : &discarded;
}

void htpsim_report_division_by_zero(void)
{
    channel_report(CALLER, "dsp_division_by_zero", "%s", "");
}
