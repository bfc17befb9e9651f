/* The resource manager, and the older calls for VTCM. */

#include <HAP_vtcm_mgr.h>
#include <hexagon_types.h>
#include <stdatomic.h>

#include "scenario.h"

static compute_res_attr_t attr;
static unsigned context;
static volatile uint8_t *vtcm;
static atomic_int requests;

static void want(unsigned size_bytes, unsigned min_size_bytes)
{
    HAP_compute_res_attr_init(&attr);
    HAP_compute_res_attr_set_vtcm_param_v2(&attr, size_bytes, 0, min_size_bytes);
}

static int count_request(unsigned wanted, void *counter)
{
    *(atomic_int *)counter += wanted == context || !context;
    return 0;
}

static int release_at_once(unsigned wanted, void *unused)
{
    (void)unused;
    return HAP_compute_res_release(wanted);
}

static bool acquire_cached_context(unsigned size_bytes, unsigned min_size_bytes)
{
    want(size_bytes, min_size_bytes);
    HAP_compute_res_attr_set_cache_mode(&attr, 1);
    HAP_compute_res_attr_set_hmx_param(&attr, 1);
    HAP_compute_res_attr_set_release_callback(&attr, count_request, &requests);
    context = HAP_compute_res_acquire(&attr, 1000000);
    vtcm = HAP_compute_res_attr_get_vtcm_ptr(&attr);
    return context;
}

/* Asks for `a` bytes, or at least `b`, with a timeout of `c`, and keeps them. */
SCENARIO(acquire)
{
    unsigned size_bytes = 0;
    want(call->a, call->b);
    context = HAP_compute_res_acquire(&attr, call->c); /* mistake */
    CHECK((HAP_compute_res_attr_get_vtcm_ptr_v2(&attr, (void **)&vtcm, &size_bytes) == 0) ==
          !!context);
    CHECK((uintptr_t)vtcm % (2 * KIB) == 0);
    put(call, 0, size_bytes);
    return 0;
}

SCENARIO(keep_a_tile)
{
    return !HAP_request_VTCM(4 * KIB, 0); /* mistake */
}

SCENARIO(release)
{
    return HAP_compute_res_release(context);
}

/* Holds `a` bytes at priority `b`. If `c`, its callback releases them. */
SCENARIO(hold)
{
    want(call->a, 0);
    if (call->c)
        HAP_compute_res_attr_set_release_callback(&attr, release_at_once, NULL);
    CHECK(context = HAP_compute_res_acquire(&attr, 0));
    return HAP_compute_res_update_priority(context, call->b);
}

SCENARIO(query)
{
    unsigned total_bytes, free_bytes, page_bytes, page_count;
    compute_res_vtcm_page_t total, available;
    CHECK(HAP_compute_res_query_VTCM(0, NULL, NULL, NULL, NULL) == 0);
    CHECK(HAP_compute_res_query_VTCM(0, &total_bytes, &total, &free_bytes, &available) == 0);
    CHECK(total.page_list_len == 1 && total.page_list[0].page_size == 4 * MIB);
    CHECK(HAP_query_total_VTCM(&page_bytes, &page_count) == 0);
    CHECK(page_bytes * page_count == total_bytes);
    CHECK(HAP_query_avail_VTCM(NULL, &page_bytes, &page_count) == 0);
    put(call, 0, total_bytes);
    put(call, 1, free_bytes);
    put(call, 2, page_bytes);
    put(call, 3, page_count);
    return 0;
}

SCENARIO(copy_out_junk)
{
    HVX_Vector *tile = HAP_request_VTCM(4 * KIB, 1);
    for (unsigned i = 0; i < call->y_bytes / sizeof *tile; i++)
        ((HVX_UVector *)call->y)[i] = tile[i];
    return HAP_release_VTCM(tile);
}

/* Works in `a` bursts as llama.cpp does, and keeps the VTCM until another session asks for it. */
SCENARIO(take_turns)
{
    CHECK(acquire_cached_context(8 * MIB, 0));
    for (int burst = 0; burst < call->a; burst++) {
        CHECK(HAP_compute_res_acquire_cached(context, 1000000) == 0);
        requests = 0;
        CHECK(HAP_compute_res_update_priority(context, 202) == 0);
        vtcm[5 * MIB] = call->b;
        while (requests == 0 && burst + 1 < call->a) /* After the last, there may be no request. */
            qurt_sleep(100);
        CHECK(vtcm[5 * MIB] == call->b);
        CHECK(HAP_compute_res_release_cached(context) == 0);
    }
    return HAP_compute_res_release(context);
}

/* Makes a cached context of `a` bytes, or at least `c`. If `b`, it acquires that. */
SCENARIO(hold_cached)
{
    CHECK(acquire_cached_context(call->a, call->c));
    return call->b ? HAP_compute_res_acquire_cached(context, 0) != 0 : 0;
}

SCENARIO(acquire_cached)
{
    return HAP_compute_res_acquire_cached(context, 0);
}

SCENARIO(past_the_grant)
{
    vtcm = HAP_request_VTCM(4 * KIB, 0);
    vtcm[4 * KIB - !call->wrong] = 1; /* mistake */
    return HAP_release_VTCM((void *)vtcm);
}

SCENARIO(use_after_release)
{
    vtcm = HAP_request_VTCM(4 * KIB, 0);
    if (call->wrong)
        HAP_release_VTCM((void *)vtcm); /* cause */
    vtcm[0] = 1;                        /* mistake */
    return call->wrong ? 0 : HAP_release_VTCM((void *)vtcm);
}

SCENARIO(use_before_acquire_cached)
{
    CHECK(acquire_cached_context(4 * KIB, 0));
    if (!call->wrong)
        HAP_compute_res_acquire_cached(context, 0);
    vtcm[0] = 1; /* mistake */
    return HAP_compute_res_release(context);
}

SCENARIO(use_after_release_cached)
{
    CHECK(acquire_cached_context(4 * KIB, 0) && HAP_compute_res_acquire_cached(context, 0) == 0);
    HAP_compute_res_release_cached(context); /* cause */
    if (!call->wrong)
        HAP_compute_res_acquire_cached(context, 0);
    vtcm[0] = 1; /* mistake */
    return HAP_compute_res_release(context);
}

SCENARIO(read_junk)
{
    vtcm = HAP_request_VTCM(4 * KIB, 0);
    vtcm[call->wrong ? 0 : 200] = 1;
    call->y[0] = vtcm[200]; /* mistake */
    return HAP_release_VTCM((void *)vtcm);
}

/* Some of these bytes are bound to equal the junk that they replace. */
SCENARIO(store_one_byte_to_each_vector)
{
    vtcm = HAP_request_VTCM(MIB, 0);
    for (unsigned offset = 0; offset < MIB; offset += 128) {
        vtcm[offset] = 0;
        CHECK(vtcm[offset] == 0);
    }
    return HAP_release_VTCM((void *)vtcm);
}

SCENARIO(read_what_a_release_lost)
{
    CHECK(acquire_cached_context(4 * KIB, 0) && HAP_compute_res_acquire_cached(context, 0) == 0);
    vtcm[0] = 1;
    if (call->wrong)
        HAP_compute_res_release_cached(context);
    HAP_compute_res_acquire_cached(context, 0);
    call->y[0] = vtcm[0]; /* mistake */
    return HAP_compute_res_release(context);
}

SCENARIO(release_twice)
{
    want(4 * KIB, 0);
    context = HAP_compute_res_acquire(&attr, 0);
    if (call->wrong)
        HAP_compute_res_release(context);                          /* cause */
    CHECK((HAP_compute_res_release(context) != 0) == call->wrong); /* mistake */
    return 0;
}

SCENARIO(release_address_twice)
{
    void *tile = HAP_request_VTCM(4 * KIB, 0);
    if (call->wrong)
        HAP_release_VTCM(tile);                    /* cause */
    CHECK(HAP_release_VTCM(tile) == -call->wrong); /* mistake */
    return 0;
}

SCENARIO(release_inner_address)
{
    char *tile = HAP_request_async_VTCM(4 * KIB, 0, 100);
    CHECK(HAP_release_VTCM(tile + call->wrong) == -call->wrong); /* mistake */
    return call->wrong ? HAP_release_VTCM(tile) : 0;
}

SCENARIO(release_no_context)
{
    want(4 * KIB, 0);
    context = call->wrong ? 0 : HAP_compute_res_acquire(&attr, 0);
    CHECK((HAP_compute_res_release(context) != 0) == call->wrong); /* mistake */
    return 0;
}

SCENARIO(serialize)
{
    return HAP_compute_res_attr_set_serialize(&attr, call->wrong); /* mistake */
}

/* ggml-org/llama.cpp#24918: six tiles are budgeted to fill VTCM, and then each is aligned. */
SCENARIO(six_aligned_tiles)
{
    unsigned unit_bytes = call->wrong ? 128 : 2 * KIB, offset = 0;
    unsigned tile_bytes = 8 * MIB / 6 / unit_bytes * unit_bytes;
    uint8_t *base = HAP_request_VTCM(8 * MIB, 1);
    for (int tile = 0; tile < 6; tile++) {
        offset = (offset + 2 * KIB - 1) / (2 * KIB) * (2 * KIB);
        memset(base + offset, 0, tile_bytes); /* mistake */
        offset += tile_bytes;
    }
    return HAP_release_VTCM(base);
}

static void lock_hmx(void *type)
{
    HAP_compute_res_hmx_lock2(context, (uintptr_t)type);
    requests++; /* It ends without unlocking. */
}

bool hmx_is_locked_by_this_thread(void);

SCENARIO(hmx_lock)
{
    CHECK(acquire_cached_context(4 * KIB, 0) && HAP_compute_res_hmx_lock(context) != 0);
    CHECK(HAP_compute_res_acquire_cached(context, 0) == 0 && !hmx_is_locked_by_this_thread());
    CHECK(HAP_compute_res_hmx_lock(context) == 0 && hmx_is_locked_by_this_thread());
    qurt_thread_t thread = spawn(lock_hmx, (void *)HAP_COMPUTE_RES_HMX_NON_SHARED);
    qurt_sleep(5000);
    CHECK(requests == 0 && HAP_compute_res_hmx_unlock(context) == 0);
    CHECK(join(thread) == 0 && requests == 1 && HAP_compute_res_hmx_unlock(context) != 0);
    CHECK(HAP_compute_res_release(context) == 0);

    HAP_compute_res_attr_init(&attr);
    CHECK(HAP_compute_res_acquire(&attr, 0) == 0);
    HAP_compute_res_attr_set_hmx_param(&attr, 1);
    CHECK(context = HAP_compute_res_acquire(&attr, 200));
    CHECK(HAP_compute_res_hmx_lock2(context, HAP_COMPUTE_RES_HMX_SHARED) == 0);
    CHECK(join(spawn(lock_hmx, (void *)HAP_COMPUTE_RES_HMX_SHARED)) == 0 && requests == 2);
    CHECK(HAP_compute_res_release(context) == 0 && !hmx_is_locked_by_this_thread());

    want(4 * KIB, 0);
    CHECK((context = HAP_compute_res_acquire(&attr, 0)) && HAP_compute_res_hmx_lock(context) != 0);
    return HAP_compute_res_release(context);
}
