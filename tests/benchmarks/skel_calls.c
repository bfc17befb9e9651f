/* For each line of its input, times an empty call to a skel or, for `s`, the start of a session.
 * It prints the median of a batch, in seconds.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "remote.h"

enum { BATCH = 51 };

static const char uri[] = "file:///libprobe_skel.so?probe_skel_handle_invoke&_dom=cdsp";

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static void require(int status)
{
    if (status != 0)
        exit(EXIT_FAILURE);
}

static double empty_call_s(void)
{
    static remote_handle64 handle;
    if (!handle)
        require(remote_handle64_open(uri, &handle));
    double started_s = now_s();
    require(remote_handle64_invoke(handle, REMOTE_SCALARS_MAKE(2, 0, 0), NULL));
    return now_s() - started_s;
}

static double session_start_s(void)
{
    remote_handle64 handle;
    double started_s = now_s();
    require(remote_handle64_open(uri, &handle));
    double taken_s = now_s() - started_s;
    require(remote_handle64_close(handle));
    return taken_s;
}

static int in_order(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

int main(void)
{
    for (char line[8]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        double times_s[BATCH];
        for (int index = 0; index < BATCH; index++)
            times_s[index] = *line == 's' ? session_start_s() : empty_call_s();
        qsort(times_s, BATCH, sizeof *times_s, in_order);
        printf("%.9f\n", times_s[BATCH / 2]);
    }
    return 0;
}
