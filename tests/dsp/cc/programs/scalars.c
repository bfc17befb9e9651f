/* A skel whose methods do what x86 and Hexagon treat differently. Its input holds an operand. */
#include <stdint.h>

#include "remote.h"

int scalars_skel_invoke(uint32_t scalars, remote_arg *arguments)
{
    int operand = *(const int *)arguments[0].buf.pv;
    char *out = arguments[1].buf.pv;
    switch (REMOTE_SCALARS_METHOD(scalars)) {
    case 2:
        *(int *)out = *(int *)(out + 8 + operand); /* load */
        break;
    case 3:
        *(int64_t *)(out + operand) = -1; /* store */
        break;
    case 4:
        *(int *)out = 100 / operand; /* quotient */
        break;
    case 5:
        *(uint64_t *)out = UINT64_C(1) << 40 | 100;
        *(uint64_t *)out %= (unsigned)operand; /* remainder */
        break;
    }
    return 0;
}
