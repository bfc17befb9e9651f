/* A skel whose methods all run the case that its URI names, as in `&case=add_one`.
 *
 * A comment of the form `here: NAME` marks the line at which a test expects a finding.
 */
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <hexagon_protos.h>
#include <hexagon_types.h>

#include "HAP_mem.h"
#include "remote.h"

struct call {
    const uint8_t *in;
    uint8_t *out;
    int in_bytes, out_bytes;
    int n; /* The method's number less 2, which a case may use as it likes. */
    remote_arg *arguments;
};

#define CASE(name) static __attribute__((noinline)) int name(struct call c __attribute__((unused)))

static int calls;
static const uint8_t *remembered;
static int *volatile nowhere;
static volatile int zero;

CASE(nothing) { return 0; }
CASE(count_calls) { return ++calls; }
CASE(own_pid) { return getpid(); }
CASE(same_pointer) { return c.in == c.out; }
CASE(dma_handle) { return c.arguments[0].dma.fd * 1000 + c.arguments[0].dma.offset; }
CASE(print) { return printf("hello from the DSP") < 0; }

CASE(fill_heap)
{
    static void *volatile taken;
    return (taken = malloc(1500 << 20)) && (taken = malloc(1500 << 20));
}

CASE(add_one)
{
    for (int i = 0; i < c.in_bytes; i++)
        c.out[i] = c.in[i] + 1;
    return 0;
}

CASE(load_past_end) { return c.in[c.in_bytes - 1 + c.n]; } /* here: load_past_end */
CASE(load_before_start) { return c.in[-c.n]; }             /* here: load_before_start */

CASE(store_far) { return c.out[1 << c.n] = 1; }            /* here: store_far */

static inline void put(uint8_t *to, int value)
{
    *to = value; /* here: store_past_end */
}

CASE(store_past_end)
{
    for (int i = 0; i < c.out_bytes + c.n * 1000; i++)
        put(&c.out[i], 7); /* here: caller_of_put */
    return 0;
}

CASE(copy_past_end)
{
    memcpy(c.out, c.in, c.out_bytes + c.n); /* here: copy_past_end */
    return 0;
}

CASE(vector_load)
{
    HVX_Vector loaded = ((const HVX_Vector *)c.in)[c.n]; /* here: vector_load */
    *(HVX_Vector *)c.out = loaded;
    return 0;
}

CASE(unaligned_load)
{
    HVX_Vector loaded = *(const HVX_UVector *)(c.in + 16 * c.n); /* here: unaligned_load */
    *(HVX_Vector *)c.out = loaded;
    return 0;
}

CASE(vector_store)
{
    ((HVX_Vector *)c.out)[c.n] = Q6_V_vzero(); /* here: vector_store */
    return 0;
}

CASE(misaligned_load)
{
    for (int i = 0; i < 100000; i++) {
        HVX_Vector loaded = *(const volatile HVX_Vector *)(c.in + c.n); /* here: misaligned_load */
        *(HVX_Vector *)c.out = loaded;
    }
    return 0;
}

CASE(gather)
{
    static HVX_Vector gathered;
    Q6_vgather_ARMVw(&gathered, (int)c.in, 127, Q6_V_vzero()); /* here: gather */
    return 0;
}

CASE(keep_pointer)
{
    const uint8_t *earlier = remembered ? remembered : c.in;
    remembered = c.in;
    return *earlier; /* here: keep_pointer */
}

/* Returns byte 100 * n of the mapping whose fd is the input's first byte. */
CASE(load_mapped)
{
    void *mapped;
    uint64 physical;
    if (HAP_mmap_get(*c.in, &mapped, &physical) != 0)
        return -1;
    int byte = ((uint8_t *)mapped)[100 * c.n]; /* here: load_mapped */
    HAP_mmap_put(*c.in);
    return byte;
}

static void *stray(void *out)
{
    ((uint8_t *)out)[-1] = 1; /* here: on_thread */
    return NULL;
}

static int run_on_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run, argument);
    return pthread_join(thread, NULL); /* here: join */
}

CASE(on_thread) { return run_on_thread(stray, c.out); }

CASE(null_store) { return *nowhere = 1; }                /* here: null_store */
CASE(in_libc) { return 1 + strlen((char *)nowhere); }    /* here: in_libc */
CASE(divide) { return (INT32_MIN + zero) / (zero - 1); } /* here: divide */
CASE(assertion) { assert(zero); return 0; }              /* here: assertion */
CASE(exits) { exit(3); }                                 /* here: exits */
CASE(ends_thread) { pthread_exit(NULL); }                /* here: ends_thread */
CASE(exits_unseen) { _exit(3); }

CASE(recurse)
{
    return zero ? 0 : recurse(c) * (zero + 2) + zero; /* here: recurse */
}

static void *start_recursing(void *call)
{
    return (void *)recurse(*(struct call *)call);
}

CASE(recurse_on_thread) { return run_on_thread(start_recursing, &c); }

CASE(smash_stack)
{
    char local[16], *volatile start = local;
    memset(start, 'A', 2048);
    return 0;
}

static void *stray_later(void *flag)
{
    while (access(flag, F_OK) != 0)
        usleep(1000);
    return (void *)(uintptr_t)*remembered;
}

/* A thread loads from the input after the call, once the file that the input names exists. */
CASE(between_calls)
{
    pthread_t thread;
    remembered = c.in;
    return pthread_create(&thread, NULL, stray_later, strndup((const char *)c.in, c.in_bytes));
}

static void *spin_for_ever(void *unused)
{
    while (!zero) continue; /* here: spin */
    return unused;
}

CASE(spin) { return spin_for_ever(NULL) != NULL; }
CASE(wait_for_spinner) { return run_on_thread(spin_for_ever, NULL); }

/* It says that it has started, and then waits for the host to change its input. */
CASE(wait_for_host)
{
    *(volatile uint8_t *)c.out = 1;
    while (!*(const volatile uint8_t *)c.in)
        usleep(1000);
    return *c.in;
}

#define NAMED(name) {#name, name}
static const struct named_case {
    const char *name;
    int (*run)(struct call);
} cases[] = {
    NAMED(nothing),
    NAMED(count_calls),
    NAMED(own_pid),
    NAMED(same_pointer),
    NAMED(dma_handle),
    NAMED(print),
    NAMED(fill_heap),
    NAMED(store_far),
    NAMED(add_one),
    NAMED(load_past_end),
    NAMED(load_before_start),
    NAMED(store_past_end),
    NAMED(copy_past_end),
    NAMED(vector_load),
    NAMED(unaligned_load),
    NAMED(vector_store),
    NAMED(misaligned_load),
    NAMED(gather),
    NAMED(keep_pointer),
    NAMED(load_mapped),
    NAMED(on_thread),
    NAMED(null_store),
    NAMED(in_libc),
    NAMED(divide),
    NAMED(assertion),
    NAMED(exits),
    NAMED(exits_unseen),
    NAMED(recurse),
    NAMED(recurse_on_thread),
    NAMED(ends_thread),
    NAMED(smash_stack),
    NAMED(between_calls),
    NAMED(spin),
    NAMED(wait_for_spinner),
    NAMED(wait_for_host),
    {"crash_in_close", nothing},
};

static int probe_open(const char *uri, remote_handle64 *handle)
{
    const char *option = strstr(uri, "&case="), *name = option ? option + 6 : "nothing";
    if (strcmp(name, "crash_in_open") == 0)
        *nowhere = 1; /* here: crash_in_open */
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        *handle = (uintptr_t)&cases[i];
        if (strcmp(name, cases[i].name) == 0)
            return 0;
    }
    return 0xbad;
}

static int probe_close(const struct named_case *chosen)
{
    if (strcmp(chosen->name, "crash_in_close") == 0)
        *nowhere = 1; /* here: crash_in_close */
    return 0;
}

int probe_skel_handle_invoke(remote_handle64 handle, uint32_t scalars, remote_arg *arguments)
{
    const struct named_case *chosen = (const struct named_case *)(uintptr_t)handle;
    int method = REMOTE_SCALARS_METHOD(scalars), inputs = REMOTE_SCALARS_INBUFS(scalars);
    if (method < 2)
        return method ? probe_close(chosen) : probe_open(arguments[1].buf.pv, &arguments[2].h64);
    remote_buf none = {0}, in = inputs ? arguments[0].buf : none;
    remote_buf out = REMOTE_SCALARS_OUTBUFS(scalars) ? arguments[inputs].buf : none;
    return chosen->run((struct call){in.pv, out.pv, in.nLen, out.nLen, method - 2, arguments});
}
