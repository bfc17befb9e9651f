/* Methods for Halide's interface that answer with what they were given. */
#include <string.h>

#include "halide_hexagon_remote.h"

#define METHOD(name) int halide_hexagon_remote_##name

typedef halide_hexagon_remote_handle_t handle;
typedef halide_hexagon_remote_buffer buffer;

METHOD(load_library)(const char *name, int nameLen, const unsigned char *code, int codeLen,
                     handle *module)
{
    *module = name[nameLen - 1] * 1000 + code[codeLen - 1];
    return 0;
}

METHOD(get_symbol_v4)(handle module, const char *name, int nameLen, handle *symbol)
{
    *symbol = module + name[nameLen - 1];
    return 0;
}

/* Each output is an input plus a scalar. The inputs are taken from the last to the first. */
METHOD(run_v2)(handle module, handle symbol, const buffer *inputs, int inputsLen, buffer *outputs,
               int outputsLen, const halide_hexagon_remote_scalar_t *scalars, int scalarsLen)
{
    for (int index = 0; index < outputsLen; index++)
        for (int at = 0; at < outputs[index].dataLen; at++)
            outputs[index].data[at] = inputs[inputsLen - 1 - index].data[at] + (scalars[index] >> 40);
    return module != 1 || symbol != 2 || scalarsLen != outputsLen;
}

METHOD(poll_log)(char *log, int logLen, int *read)
{
    memset(log, 'x', *read = logLen - 1);
    return 0;
}

METHOD(poll_profiler_state)(int *function, int *threads)
{
    *function = -1, *threads = 4;
    return 0;
}

METHOD(set_performance)(int a, unsigned b, unsigned c, int d, unsigned e, unsigned f, int g, int h)
{
    return ((((((a * 10 + b) * 10 + c) * 10 + d) * 10 + e) * 10 + f) * 10 + g) * 10 + h;
}

METHOD(power_hvx_on)(void) { return 1; }
METHOD(power_hvx_off)(void) { return 2; }
METHOD(release_library)(handle module) { return 100 + module; }
METHOD(profiler_set_current_func)(int function) { return 200 + function; }
METHOD(set_performance_mode)(int mode) { return 300 + mode; }
METHOD(set_thread_priority)(int priority) { return 400 + priority; }
