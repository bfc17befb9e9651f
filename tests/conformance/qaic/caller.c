/* Calls each method of Halide's interface, and checks that methods.c got the call. */
#include <assert.h>
#include <string.h>

#include "halide_hexagon_remote.h"

#define CALL(name) halide_hexagon_remote_##name

int main(void)
{
    halide_hexagon_remote_handle_t module, symbol;
    assert(!CALL(load_library)("\1\2", 2, (const unsigned char *)"\3\4\5", 3, &module));
    assert(!CALL(get_symbol_v4)(module, "\7", 1, &symbol) && module == 2005 && symbol == 2012);

    unsigned char first[] = {1, 2, 3}, second[] = {4, 5}, first_out[2], second_out[3], log[4];
    halide_hexagon_remote_buffer inputs[] = {{first, 3}, {second, 2}};
    halide_hexagon_remote_buffer outputs[] = {{first_out, 2}, {second_out, 3}};
    halide_hexagon_remote_scalar_t scalars[] = {10ULL << 40, 20ULL << 40};
    assert(!CALL(run_v2)(1, 2, inputs, 2, outputs, 2, scalars, 2));
    assert(first_out[0] == 14 && first_out[1] == 15 && second_out[2] == 23);

    int read, function, threads;
    assert(!CALL(poll_log)((char *)log, 4, &read) && read == 3 && !memcmp(log, "xxx", 3));
    assert(!CALL(poll_profiler_state)(&function, &threads) && function == -1 && threads == 4);
    assert(CALL(set_performance)(1, 2, 3, 4, 5, 6, 7, 8) == 12345678);
    assert(CALL(power_hvx_on)() == 1 && CALL(power_hvx_off)() == 2);
    assert(CALL(release_library)(1) == 101 && CALL(profiler_set_current_func)(2) == 202);
    assert(CALL(set_performance_mode)(3) == 303 && CALL(set_thread_priority)(4) == 404);
}
