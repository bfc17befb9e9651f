/* musl is built for x86, where a 64-bit member is aligned to 4 bytes. So `struct statfs` must be
 * laid out that way, unlike the types of DSP code.
 */
#pragma pack(push, 4)
#include_next <bits/statfs.h>
#pragma pack(pop)
