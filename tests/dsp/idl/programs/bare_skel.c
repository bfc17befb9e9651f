/* A skeleton that does not describe its methods, as qaic's do not. */
#include <remote.h>

int bare_skel_invoke(uint32_t scalars, remote_arg *arguments)
{
    return scalars || arguments;
}
