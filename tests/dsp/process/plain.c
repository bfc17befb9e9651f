/* A skel with no handles, whose one method counts its calls in hundreds. */
#include "remote.h"

int plain_skel_invoke(uint32_t scalars, remote_arg *arguments)
{
    (void)scalars, (void)arguments;
    static int calls;
    return calls += 100;
}
