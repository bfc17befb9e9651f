/* For each byte of input, sends a packet to the module `relay` and prints the seconds until the
 * response has been read.
 */
#include <stdio.h>
#include <time.h>

#include "commands.h"
#include "dspqueue.h"
#include "relay.h"

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static int round_trip(dspqueue_t queue)
{
    uint8_t message[32] = {ECHO};
    return dspqueue_write(queue, 0, 0, NULL, sizeof message, message, DSPQUEUE_TIMEOUT_NONE) ||
           dspqueue_read(queue, NULL, 0, NULL, NULL, sizeof message, NULL, message,
                         DSPQUEUE_TIMEOUT_NONE);
}

int main(void)
{
    remote_handle64 handle;
    dspqueue_t queue;
    uint64_t id;
    if (relay_open(relay_URI CDSP_DOMAIN, &handle) ||
        dspqueue_create(CDSP_DOMAIN_ID, 0, 0, 0, NULL, NULL, NULL, &queue) ||
        dspqueue_export(queue, &id) || relay_start(handle, id, relay_BY_THREAD))
        return 1;
    while (getchar() != EOF) {
        double started_s = now_s();
        if (round_trip(queue))
            return 1;
        printf("%.9f\n", now_s() - started_s);
        fflush(stdout);
    }
    return dspqueue_write_noblock(queue, 0, 0, NULL, 1, (uint8_t[]){QUIT}) || relay_stop(handle) ||
           dspqueue_close(queue) || relay_close(handle);
}
