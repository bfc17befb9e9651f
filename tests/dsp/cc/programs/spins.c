/* Two threads on one core hand a turn back and forth, each spinning with no `pause`.
 * It prints the median number of polls that a wait took, for an atomic word and a volatile one.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { TURNS = 22 };

static atomic_int atomic_turn;
static volatile int volatile_turn;
static unsigned polls[2][TURNS];

static void *take_turns(void *first)
{
    for (int turn = (int)first; turn < TURNS; turn += 2) {
        while (atomic_turn != turn)
            polls[0][turn]++;
        atomic_turn++;
    }
    for (int turn = (int)first; turn < TURNS; turn += 2) {
        while (volatile_turn != turn)
            polls[1][turn]++;
        volatile_turn++;
    }
    return NULL;
}

static int by_size(const void *left, const void *right)
{
    return *(const unsigned *)left < *(const unsigned *)right ? -1 : 1;
}

int main(void)
{
    cpu_set_t one_core;
    CPU_ZERO(&one_core);
    CPU_SET(sched_getcpu(), &one_core);
    pthread_t other;
    if (sched_setaffinity(0, sizeof one_core, &one_core) ||
        pthread_create(&other, NULL, take_turns, (void *)1))
        return 1;
    take_turns((void *)0);
    pthread_join(other, NULL);
    for (int kind = 0; kind < 2; kind++) {
        qsort(polls[kind], TURNS, sizeof **polls, by_size);
        printf("%u\n", polls[kind][TURNS / 2]);
    }
}
