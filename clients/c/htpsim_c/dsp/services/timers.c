/* Timers, cycle counters, sleeping, and the performance monitor. */

#include "dsp/services/timers.h"

#include <HAP_etm_config.h>
#include <HAP_perf.h>
#include <errno.h>
#include <qurt_pmu.h>
#include <qurt_timer.h>
#include <time.h>

#include "dsp/services/instructions.h"

/* The timer ticks at 19.2 MHz, which is 96 times in 5 microseconds. */
enum { TICKS = 96, IN_US = 5, NS_PER_US = 1000, US_PER_S = 1000000 };

static unsigned pmu_registers[QURT_PMUEVTCFG1 + 1];

uint64_t timers_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * US_PER_S * NS_PER_US + now.tv_nsec;
}

uint64_t htpsim_utimer(void)
{
    return timers_now_ns() * TICKS / (IN_US * NS_PER_US);
}

uint64_t htpsim_upcycle(void)
{
    return timers_now_ns();
}

/* Nothing counts packets, so there is taken to be one in each cycle. */
uint64_t htpsim_pktcount(void)
{
    return htpsim_upcycle();
}

uint32_t htpsim_upmucnt(void)
{
    return 0;
}

uint64 HAP_perf_get_time_us(void)
{
    return timers_now_ns() / NS_PER_US;
}

uint64 HAP_perf_get_qtimer_count(void)
{
    return htpsim_utimer();
}

uint64 HAP_perf_qtimer_count_to_us(uint64 count)
{
    return count * IN_US / TICKS;
}

uint64 HAP_perf_get_pcycles(void)
{
    return htpsim_upcycle();
}

unsigned long long qurt_sysclock_get_hw_ticks(void)
{
    return htpsim_utimer();
}

unsigned long long qurt_get_core_pcycles(void)
{
    return htpsim_upcycle();
}

void qurt_sleep(unsigned long long duration_us)
{
    struct timespec left = {duration_us / US_PER_S, duration_us % US_PER_S * NS_PER_US};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

int qurt_timer_sleep(qurt_timer_duration_t duration_us)
{
    qurt_sleep(duration_us);
    return QURT_EOK;
}

int HAP_timer_sleep(unsigned long long duration_us)
{
    return qurt_timer_sleep(duration_us);
}

void qurt_pmu_enable(int enable)
{
    (void)enable; /* No event is ever counted. */
}

void qurt_pmu_set(int number, unsigned int value)
{
    if (number >= 0 && number <= QURT_PMUEVTCFG1)
        pmu_registers[number] = value;
}

unsigned int qurt_pmu_get(int number)
{
    return number >= 0 && number <= QURT_PMUEVTCFG1 ? pmu_registers[number] : 0;
}

int HAP_user_etm_enable(void)
{
    return AEE_EVERSIONNOTSUPPORT;
}

int HAP_user_etm_disable(void)
{
    return AEE_EVERSIONNOTSUPPORT;
}
