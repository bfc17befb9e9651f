#include <rpcmem.h>

#include "twice.h"

__fp16 half; /* Arm's compilers have this type. */
