/* Code for Hexagon expects `memalign` from this header, whichever standard it is compiled as. */
#pragma once

#include_next <stdlib.h>

#ifdef __cplusplus
extern "C"
#endif
void *memalign(size_t align_bytes, size_t size_bytes);
