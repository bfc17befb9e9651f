/* Threads, the ways in which they wait, timers, power and logging. */

#include <HAP_farf.h>
#include <HAP_perf.h>
#include <HAP_power.h>
#include <stdatomic.h>

#include "scenario.h"

enum { THREADS = 6, ROUNDS = 500 };

/* Runs a function on several threads, and returns the first status that is not 0. */
static int on_threads(void (*run)(void *))
{
    qurt_thread_t threads[THREADS];
    int failure = 0;
    for (uintptr_t i = 0; i < THREADS; i++)
        threads[i] = spawn(run, (void *)i);
    for (int i = 0; i < THREADS; i++) {
        int status = join(threads[i]);
        failure = failure ? failure : status;
    }
    return failure;
}

static void let_others_run(void)
{
    asm volatile("pause(#255)" ::: "memory");
}

static void describe_self(void *name)
{
    volatile char more_than_its_stack[256 * KIB];
    for (unsigned i = 0; i < sizeof more_than_its_stack; i += KIB)
        more_than_its_stack[i] = 1;
    qurt_thread_get_name(name, 32);
    qurt_thread_exit(qurt_thread_get_priority(qurt_thread_get_id()));
}

SCENARIO(threads)
{
    char name[32];
    qurt_thread_t self = qurt_thread_get_id(), thread = spawn(describe_self, name);
    CHECK(thread != self && join(thread) == 100);
    CHECK(strcmp(name, "a-worker-with-a") == 0);
    CHECK(qurt_thread_join(thread, NULL) == QURT_ENOTHREAD);
    CHECK(qurt_thread_get_priority(self) == 192);
    CHECK(qurt_thread_set_priority(self, 0) != QURT_EOK);
    CHECK(qurt_thread_set_priority(self, 50) == QURT_EOK && qurt_thread_get_priority(self) == 50);
    qurt_thread_attr_t with_no_stack;
    qurt_thread_attr_init(&with_no_stack);
    CHECK(qurt_thread_create(&thread, &with_no_stack, describe_self, name) != QURT_EOK);
    return 0;
}

static qurt_mutex_t mutex = QURT_MUTEX_INIT;
static int count;

static void count_under_mutex(void *unused)
{
    (void)unused;
    for (int i = 0; i < ROUNDS; i++) {
        qurt_rmutex_lock(&mutex);
        qurt_rmutex_lock(&mutex);
        qurt_rmutex_unlock(&mutex);
        int before = count;
        if (i % 50 == 0)
            let_others_run();
        count = before + 1;
        qurt_rmutex_unlock(&mutex);
    }
}

SCENARIO(mutexes)
{
    CHECK(on_threads(count_under_mutex) == 0 && count == THREADS * ROUNDS);
    CHECK(qurt_mutex_try_lock(&mutex) == 0 && qurt_mutex_try_lock(&mutex) != 0);
    return 0;
}

SCENARIO(lock_twice)
{
    qurt_mutex_lock(&mutex);
    if (!call->wrong)
        qurt_mutex_unlock(&mutex);
    qurt_mutex_lock(&mutex); /* mistake */
    qurt_mutex_unlock(&mutex);
    return 0;
}

static qurt_cond_t turn_changed;

static void take_turns(void *index)
{
    for (int i = 0; i < 20; i++) {
        qurt_mutex_lock(&mutex);
        while (count % THREADS != (int)index)
            qurt_cond_wait(&turn_changed, &mutex);
        count++;
        qurt_cond_broadcast(&turn_changed);
        qurt_mutex_unlock(&mutex);
    }
}

SCENARIO(conditions)
{
    qurt_cond_init(&turn_changed);
    CHECK(on_threads(take_turns) == 0 && count == THREADS * 20);
    return 0;
}

static qurt_sem_t two_at_a_time;
static atomic_int inside, most_inside;

static void stay_inside(void)
{
    int now = ++inside, most = most_inside;
    while (now > most && !atomic_compare_exchange_weak(&most_inside, &most, now))
        continue;
    qurt_sleep(20000);
    inside--;
}

static void pass_semaphore(void *unused)
{
    (void)unused;
    qurt_sem_down(&two_at_a_time);
    stay_inside();
    qurt_sem_up(&two_at_a_time);
}

SCENARIO(semaphores)
{
    qurt_sem_init_val(&two_at_a_time, 0);
    CHECK(qurt_sem_try_down(&two_at_a_time) != 0);
    qurt_sem_add(&two_at_a_time, 2);
    CHECK(on_threads(pass_semaphore) == 0 && most_inside <= 2);
    CHECK(qurt_sem_get_val(&two_at_a_time) == 2);
    return 0;
}

static void pass_hvx_lock(void *index)
{
    qurt_hvx_lock(QURT_HVX_MODE_128B);
    stay_inside();
    if ((int)index % 2) /* The others give theirs back by ending. */
        qurt_hvx_unlock();
}

SCENARIO(hvx_locks)
{
    int contexts = qurt_hvx_get_units() >> 8;
    CHECK(qurt_hvx_unlock() == QURT_EOK);
    CHECK(on_threads(pass_hvx_lock) == 0 && most_inside <= contexts);
    CHECK(qurt_hvx_try_lock(QURT_HVX_MODE_128B) == QURT_EOK);
    CHECK(qurt_hvx_reserve(QURT_HVX_RESERVE_ALL) == contexts && qurt_hvx_reserve(contexts + 1) < 0);
    return 0;
}

SCENARIO(hvx_mode)
{
    return qurt_hvx_lock(call->wrong ? QURT_HVX_MODE_64B : QURT_HVX_MODE_128B); /* mistake */
}

static qurt_barrier_t barrier;
static atomic_int arrivals, serial_threads;

static void meet(void *unused)
{
    (void)unused;
    bool is_early = false;
    for (int round = 1; round <= 50; round++) {
        arrivals++;
        serial_threads += qurt_barrier_wait(&barrier) == QURT_BARRIER_SERIAL_THREAD;
        is_early |= arrivals < round * THREADS;
    }
    qurt_thread_exit(is_early);
}

SCENARIO(barriers)
{
    qurt_barrier_init(&barrier, THREADS);
    CHECK(on_threads(meet) == 0 && serial_threads == 50);
    return 0;
}

static void set_two_bits(void *signal)
{
    qurt_signal_set(signal, 1);
    qurt_signal_wait_any(signal, 4 | 8);
    qurt_sleep(2000);
    qurt_signal_set(signal, 2);
}

SCENARIO(signals)
{
    qurt_signal_t signal;
    qurt_signal_init(&signal);
    qurt_thread_t thread = spawn(set_two_bits, &signal);
    CHECK(qurt_signal_wait_any(&signal, 1 | 2) == 1);
    qurt_signal_set(&signal, 4);
    CHECK(qurt_signal_wait_all(&signal, 1 | 2) == 7);
    qurt_signal_clear(&signal, 1);
    CHECK(qurt_signal_get(&signal) == 6 && join(thread) == 0);
    return 0;
}

static void sleep_on(void *word)
{
    qurt_futex_wait(word, 0);
}

SCENARIO(futexes)
{
    int word = 0;
    qurt_futex_wait(&word, 1);
    qurt_thread_t thread = spawn(sleep_on, &word);
    while (qurt_futex_wake(&word, 1) == 0)
        let_others_run();
    return join(thread);
}

static void send_numbers(void *pipe)
{
    for (qurt_pipe_data_t i = 0; i < ROUNDS; i++)
        qurt_pipe_send(pipe, i << 32);
}

SCENARIO(pipes)
{
    qurt_pipe_data_t slots[2];
    qurt_pipe_attr_t attr;
    qurt_pipe_t pipe;
    qurt_pipe_attr_init(&attr);
    CHECK(qurt_pipe_init(&pipe, &attr) != QURT_EOK);
    qurt_pipe_attr_set_buffer(&attr, slots);
    qurt_pipe_attr_set_elements(&attr, 2);
    CHECK(qurt_pipe_init(&pipe, &attr) == QURT_EOK);
    qurt_thread_t thread = spawn(send_numbers, &pipe);
    for (qurt_pipe_data_t i = 0; i < ROUNDS; i++)
        CHECK(qurt_pipe_receive(&pipe) == i << 32);
    CHECK(qurt_pipe_try_send(&pipe, 1) == 0 && qurt_pipe_try_send(&pipe, 2) == 0);
    CHECK(qurt_pipe_try_send(&pipe, 3) != 0);
    return join(thread);
}

static int key;

static void keep_own_value(void *index)
{
    qurt_tls_set_specific(key, index);
    qurt_sleep(1000);
    qurt_thread_exit(qurt_tls_get_specific(key) != index);
}

SCENARIO(thread_values)
{
    CHECK(qurt_tls_create_key(&key, NULL) == QURT_EOK && on_threads(keep_own_value) == 0);
    CHECK(qurt_tls_get_specific(key) == NULL && qurt_tls_delete_key(key) == QURT_EOK);
    return 0;
}

SCENARIO(timers)
{
    uint64_t cycles, start_us = HAP_perf_get_time_us(), ticks = HAP_perf_get_qtimer_count();
    asm volatile("%0 = c15:14" : "=r"(cycles));
    qurt_sleep(3000);
    uint64_t ticked_us = HAP_perf_qtimer_count_to_us(HAP_perf_get_qtimer_count() - ticks);
    CHECK(ticked_us >= 2999 && ticked_us <= HAP_perf_get_time_us() - start_us + 1);
    CHECK(HAP_perf_get_pcycles() - cycles >= 3000000);
    CHECK(HAP_perf_qtimer_count_to_us(19200000) == 1000000);
    qurt_pmu_set(QURT_PMUEVTCFG, 7);
    CHECK(qurt_pmu_get(QURT_PMUEVTCFG) == 7 && qurt_pmu_get(QURT_PMUCNT0) == 0);
    return 0;
}

bool hmx_is_powered(void);

SCENARIO(power_votes)
{
    void *one = HAP_utils_create_context();
    HAP_power_request_t old = {.type = HAP_power_set_HMX, .hmx.power_up = TRUE};
    HAP_power_request_t new = {.type = HAP_power_set_HMX_v2,
                               .hmx_v2 = {.set_power = TRUE, .power_up = TRUE}};
    CHECK(!hmx_is_powered() && HAP_power_set(one, &old) == 0 && HAP_power_set(NULL, &new) == 0);
    HAP_utils_destroy_context(one);
    CHECK(hmx_is_powered());
    new.hmx_v2.power_up = FALSE;
    CHECK(HAP_power_set(NULL, &new) == 0 && !hmx_is_powered());

    HAP_power_request_t fixed = {.type = HAP_power_set_DCVS_v3, .dcvs_v3.set_dcvs_enable = TRUE};
    HAP_power_response_t answer = {.type = HAP_power_get_dcvsEnabled};
    CHECK(HAP_power_get(NULL, &answer) == 0 && answer.dcvsEnabled);
    CHECK(HAP_power_set(NULL, &fixed) == 0);
    CHECK(HAP_power_get(NULL, &answer) == 0 && !answer.dcvsEnabled);
    CHECK(HAP_power_set_dcvs_v3_init(&fixed) == 0 && HAP_power_set(NULL, &fixed) == 0);
    CHECK(HAP_power_get(NULL, &answer) == 0 && answer.dcvsEnabled);
    CHECK(HAP_power_set(NULL, &(HAP_power_request_t){0}) == (int)AEE_EBADPARM);
    return 0;
}

SCENARIO(logs)
{
    FARF(ALWAYS, "always %d%% %s\n", 5, "%n");
    FARF(HIGH, "compiled out");
    FARF(RUNTIME_HIGH, "not on yet");
    HAP_setFARFRuntimeLoggingParams(0xffff, (const char *[]){"other.c"}, 1);
    FARF(RUNTIME_HIGH, "on in another file");
    HAP_setFARFRuntimeLoggingParams(1 << HAP_LEVEL_HIGH, NULL, 0);
    FARF(RUNTIME_LOW, "on at another level");
    FARF(RUNTIME_HIGH, "on now");
    return 0;
}

SCENARIO(chip)
{
    qurt_sysenv_max_hthreads_t threads;
    qurt_sysenv_get_max_hw_threads(&threads);
    put(call, 0, qurt_hvx_get_units());
    put(call, 1, threads.max_hthreads);
    return 0;
}
