/* musl is built for x86, where a 64-bit member is aligned to 4 bytes. So `struct epoll_event` must be
 * laid out that way, unlike the types of DSP code.
 */
#include <sys/types.h>

#pragma pack(push, 4)
#include_next <sys/epoll.h>
#pragma pack(pop)
