/* The C library, which is built with x86's layouts, works from code that has Hexagon's. */
#define _POSIX_C_SOURCE 200809L
#include <assert.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#if defined(__i386__) || defined(__linux__) || defined(__SSE2__) || !defined(__hexagon__)
#error "Portable code would take the wrong branch."
#endif

struct after_the_headers { int a; long long b; };
_Static_assert(sizeof(struct after_the_headers) == 16, "The headers leave the packing as it was.");

int main(int count, char **arguments)
{
    struct stat status;
    assert(stat(arguments[1], &status) == 0);
    struct flock lock = {.l_type = F_RDLCK, .l_start = -1};
    int fd = open(arguments[1], O_RDONLY);
    assert(fcntl(fd, F_SETLK, &lock) == -1);
    struct timespec now;
    assert(clock_gettime(CLOCK_REALTIME, &now) == 0 && now.tv_sec >= status.st_mtime);
    assert((uintptr_t)memalign(128, 1) % 128 == 0);

    long double x = powl(count, strtold("0.5", NULL)) + pow(count, 2);
    printf("%lld %.3Lf %%Lf %s %d\n", status.st_size, x, "end", (int)(INFINITY * count) == INT_MAX);
}
