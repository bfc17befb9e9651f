// A skel in C++, with no handles. Method 0 stores past its output, and method 1 does so directly.
#include "remote.h"

namespace rows {

struct Row {
    char *bytes;
    __attribute__((noinline)) void set(int index) { bytes[index] = 1; }
};

template <int index> __attribute__((noinline)) static void fill(char *bytes)
{
    Row{bytes}.set(index);
}

} // namespace rows

extern "C" int rows_skel_invoke(uint32_t scalars, remote_arg *arguments)
{
    char *bytes = static_cast<char *>(arguments[0].buf.pv);
    if (REMOTE_SCALARS_METHOD(scalars) == 1)
        return bytes[300] = 1;
    rows::fill<300>(bytes);
    return 0;
}
