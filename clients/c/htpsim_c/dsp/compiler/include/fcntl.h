/* musl is built for x86, where a 64-bit member is aligned to 4 bytes. So `struct flock` must be
 * laid out that way, unlike the types of DSP code.
 */
#pragma pack(push, 4)
#include_next <fcntl.h>
#pragma pack(pop)
