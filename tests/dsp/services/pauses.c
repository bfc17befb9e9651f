/* Prints how often a thread gives its core away: in a bare spin, and in a loop with a `pause`. */
#include <stdatomic.h>
#include <stdio.h>

static atomic_int first, second;
static volatile unsigned yields;

/* It takes the place of the C library's. */
int sched_yield(void)
{
    __atomic_add_fetch(&yields, 1, __ATOMIC_RELAXED);
    return 0;
}

int main(void)
{
    for (int round = 0; round < 10000; round++)
        (void)(first + second);
    printf("%u\n", __atomic_exchange_n(&yields, 0, __ATOMIC_RELAXED));
    for (int round = 0; round < 10000; round++) {
        (void)(first + second);
        if (round % 100 == 0)
            asm volatile("pause(#255)");
    }
    printf("%u\n", yields);
}
