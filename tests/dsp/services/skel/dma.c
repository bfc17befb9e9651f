/* User DMA and the DSP's cache. Each call has an input and an output of 4 KiB. */

#include <HAP_mem.h>
#include <HAP_vtcm_mgr.h>
#include <hexagon_protos.h>
#include <hexagon_types.h>

#include "scenario.h"

enum { SIZE = 4 * KIB, IDLE = 0, RUNNING = 1 };
enum { TWO_D = 1 << 24, COMPRESSED = 1 << 26, BYPASS_TO = 1 << 28, BYPASS_FROM = 1 << 29 };

struct descriptor {
    struct descriptor *next;
    volatile uint32_t control;
    const volatile void *source, *target;
    uint32_t shape[4];
} __attribute__((aligned(32)));

static struct descriptor descriptors[8];
static volatile uint8_t *tile;

static struct descriptor *flat(int index, volatile void *to, const volatile void *from,
                               uint32_t control)
{
    descriptors[index] = (struct descriptor){NULL, control, from, to, {0}};
    return &descriptors[index];
}

static struct descriptor *rows(int type, volatile void *to, const volatile void *from,
                               uint32_t size, uint32_t count, uint32_t to_stride,
                               uint32_t from_stride)
{
    struct descriptor *descriptor = flat(0, to, from, TWO_D | (type ? to_stride : 0));
    descriptor->shape[0] = type;
    descriptor->shape[1] = type ? size | count << 24 : size | count << 16;
    descriptor->shape[2] = type ? count >> 8 | from_stride << 8 : from_stride | to_stride << 16;
    return descriptor;
}

static bool is_done(int index)
{
    return descriptors[index].control >> 31;
}

static void take_tile(void)
{
    tile = HAP_request_VTCM(2 * SIZE, 1);
}

static int finish(void)
{
    Q6_R_dmwait();
    return HAP_release_VTCM((void *)tile);
}

/* Copies x to y through VTCM, in a chain whose second copy reads what the first writes. */
SCENARIO(chain)
{
    take_tile();
    CHECK(Q6_R_dmpause() == IDLE && Q6_R_dmpoll() == IDLE);
    flat(0, tile, call->x, SIZE)->next = flat(1, call->y, tile, SIZE / 2);
    Q6_dmstart_A(&descriptors[0]);
    Q6_dmlink_AA(&descriptors[1], flat(2, call->y + SIZE / 2, tile + SIZE / 2, SIZE / 2));
    CHECK(descriptors[1].next == &descriptors[2] && !is_done(0));
    CHECK(Q6_R_dmpoll() == RUNNING && is_done(0) && !is_done(1));
    CHECK(Q6_R_dmwait() == IDLE && is_done(1) && is_done(2));
    return finish();
}

/* Copies 300 rows of 5 bytes from a stride of 13 to a stride of 7, with descriptor type `a`. */
SCENARIO(two_dimensions)
{
    Q6_dmstart_A(rows(call->a, call->y, call->x, 5, 300, 7, 13)); /* mistake */
    return Q6_R_dmwait();
}

SCENARIO(wide_stride)
{
    uint8_t *wide = HAP_request_VTCM(MIB, 1);
    Q6_dmstart_A(rows(9, wide, call->x, KIB, 4, 256 * KIB, KIB));
    Q6_R_dmwait();
    Q6_dmstart_A(rows(9, call->y, wide, KIB, 4, KIB, 256 * KIB));
    Q6_R_dmwait();
    return HAP_release_VTCM(wide);
}

static void start_and_sleep(void *finished)
{
    Q6_dmstart_A(&descriptors[0]);
    qurt_signal_set(finished, 1);
    qurt_signal_wait_any(finished, 2);
}

SCENARIO(poll_on_another_thread)
{
    qurt_signal_t signal = {0};
    flat(0, call->y, call->x, SIZE);
    qurt_thread_t thread = spawn(start_and_sleep, &signal);
    while (!is_done(0))
        Q6_R_dmpoll();
    qurt_signal_set(&signal, 2);
    return join(thread);
}

/* Each access touches a vector that a copy touches too, but none of that copy's bytes. */
SCENARIO(beside_a_copy)
{
    take_tile();
    memset((void *)tile, 1, 2 * SIZE);
    Q6_dmstart_A(rows(0, tile + 100, call->x, 10, 50, 20, 10));
    tile[99] = tile[110] = tile[119];
    *(HVX_UVector *)call->y = *(volatile HVX_Vector *)tile;
    call->y[200] = call->x[0];
    return finish();
}

SCENARIO(read_target)
{
    take_tile();
    Q6_dmstart_A(flat(0, tile, call->x, SIZE)); /* cause */
    if (!call->wrong)
        Q6_R_dmwait();
    *(HVX_UVector *)call->y = *(volatile HVX_Vector *)tile; /* mistake */
    return finish();
}

SCENARIO(through_vtcm)
{
    take_tile();
    Q6_dmstart_A(flat(0, tile, call->x, SIZE));
    if (call->wrong)
        call->y[0] = tile[0];
    Q6_R_dmwait();
    Q6_dmstart_A(flat(0, call->y, tile, SIZE));
    return finish();
}

/* The correct version runs one vector past its own half, as code that loads pairs does. */
SCENARIO(read_into_other_half)
{
    take_tile();
    Q6_dmstart_A(flat(0, tile + SIZE, call->x, SIZE)); /* cause */
    for (int offset = SIZE - 128; offset < SIZE + 128 + call->wrong; offset += 128)
        *(HVX_UVector *)call->y = *(volatile HVX_Vector *)(tile + offset); /* mistake */
    return finish();
}

/* Tiles of `a` bytes take turns in two halves. The mistake is to wait only for the first half. */
SCENARIO(double_buffer)
{
    take_tile();
    int half_bytes = (call->a + 127) / 128 * 128;
    Q6_dmstart_A(flat(0, tile, call->x, call->a));
    for (int step = 0; step < 2; step++) {
        if (step == 0 || !call->wrong)
            Q6_R_dmwait();
        volatile uint8_t *own = tile + step * half_bytes, *other = tile + !step * half_bytes;
        Q6_dmlink_AA(&descriptors[step], flat(step + 1, other, call->x, call->a)); /* cause */
        for (int offset = 0; offset < call->a; offset += 128)
            *(HVX_UVector *)call->y = *(volatile HVX_Vector *)(own + offset); /* mistake */
    }
    return finish();
}

/* llama.cpp's attention with a mask for each head: every block has the same tile, so the prefetch
 * of the next one overwrites the block that is about to be read.
 */
SCENARIO(prefetch_into_the_tile_in_use)
{
    enum { BLOCKS = 4, BLOCK_BYTES = KIB };
    take_tile();
    int tiles = call->wrong ? 1 : 2;
    Q6_dmstart_A(flat(0, tile, call->x, BLOCK_BYTES));
    for (int block = 0, next = 1; block < BLOCKS; block++, next++) {
        Q6_R_dmwait();
        volatile uint8_t *own = tile + block % tiles * BLOCK_BYTES;
        volatile uint8_t *ahead = tile + next % tiles * BLOCK_BYTES;
        if (next < BLOCKS)
            Q6_dmstart_A(flat(0, ahead, call->x + next * BLOCK_BYTES, BLOCK_BYTES)); /* cause */
        ((HVX_UVector *)call->y)[block] = *(volatile HVX_Vector *)own; /* mistake */
    }
    return finish();
}

/* The second load of a pair starts at a small target, which is at offset `a`. */
SCENARIO(pair_before_small_target)
{
    take_tile();
    volatile HVX_UVector *pair = (volatile HVX_UVector *)(tile + call->a - 128);
    Q6_dmstart_A(flat(0, tile + call->a - 128, call->x, 128));
    Q6_dmlink_AA(&descriptors[0], flat(1, tile + call->a, call->x, 48)); /* cause */
    Q6_R_dmpoll();
    if (!call->wrong)
        *(HVX_UVector *)call->y = pair[0];
    *(HVX_UVector *)call->y = pair[1]; /* mistake */
    return finish();
}

/* It waits for the first of two copies with no DMA instruction, and with a pause if `a` is set. */
SCENARIO(spin_on_done_bit)
{
    flat(0, call->y, call->x, KIB)->next = flat(1, call->y + KIB, call->x, KIB);
    Q6_dmstart_A(descriptors); /* cause */
    static volatile bool is_cancelled;
    while (!is_cancelled && !is_done(0))
        if (call->a)
            __asm__ volatile("pause(#255)");
    for (int round = 0; round < 2000 && !is_cancelled; round++) /* This spin lands nothing. */
        continue;
    CHECK(call->y[5] == call->x[5]);
    call->y[2 * KIB] = call->y[call->wrong * KIB]; /* mistake */
    return Q6_R_dmwait();
}

SCENARIO(read_second_target)
{
    take_tile();
    Q6_dmstart_A(flat(0, tile, call->x, 100));
    Q6_dmlink_AA(&descriptors[0], flat(1, tile + 100, call->x, 100)); /* cause */
    while (!is_done(!call->wrong))
        Q6_R_dmpoll();
    call->y[0] = tile[100]; /* mistake */
    return finish();
}

SCENARIO(write_source)
{
    take_tile();
    memset((void *)tile, 1, 2 * SIZE);
    Q6_dmstart_A(rows(0, call->y, tile, 16, 8, 16, 512)); /* cause */
    tile[1024 + 16 - call->wrong] = 2;                    /* mistake */
    return finish();
}

SCENARIO(race_between_threads)
{
    qurt_signal_t signal = {0};
    take_tile();
    flat(0, tile, call->x, 100);
    qurt_thread_t thread = spawn(start_and_sleep, &signal);
    qurt_signal_wait_any(&signal, 1);
    Q6_dmstart_A(flat(1, tile + 100 - call->wrong, call->x, 100)); /* mistake */
    while (!is_done(0))
        Q6_R_dmpoll();
    qurt_signal_set(&signal, 2);
    return join(thread) || finish();
}

/* Two threads fetch rows 0 to 2 and rows 2 to 4 into one tile. The wrong one shifts its source. */
SCENARIO(fetch_a_shared_row)
{
    qurt_signal_t signal = {0};
    take_tile();
    rows(9, tile, call->x, 64, 3, 128, 200);
    descriptors[1] = descriptors[0];
    descriptors[1].target = tile + 2 * 128;
    descriptors[1].source = call->x + 2 * 200 + call->wrong;
    qurt_thread_t thread = spawn(start_and_sleep, &signal);
    qurt_signal_wait_any(&signal, 1);
    Q6_dmstart_A(&descriptors[1]); /* mistake */
    while (!is_done(0))
        Q6_R_dmpoll();
    qurt_signal_set(&signal, 2);
    return join(thread) || finish();
}

/* Reads a row that it has fetched, while another thread fetches it again, or a different one. */
SCENARIO(read_a_shared_row)
{
    qurt_signal_t signal = {0};
    take_tile();
    Q6_dmstart_A(flat(1, tile, call->x, 512));
    Q6_R_dmwait();
    flat(0, tile + 256, call->x + 256 + call->wrong, 512);
    qurt_thread_t thread = spawn(start_and_sleep, &signal);
    qurt_signal_wait_any(&signal, 1);
    call->y[0] = tile[300]; /* mistake */
    while (!is_done(0))
        Q6_R_dmpoll();
    qurt_signal_set(&signal, 2);
    return join(thread) || finish();
}

SCENARIO(read_own_repeated_copy)
{
    take_tile();
    Q6_dmstart_A(flat(0, tile, call->x, 512));
    Q6_R_dmwait();
    Q6_dmstart_A(flat(0, tile, call->x, 512));
    if (!call->wrong)
        Q6_R_dmwait();
    call->y[0] = tile[300]; /* mistake */
    return finish();
}

SCENARIO(return_early)
{
    Q6_dmstart_A(flat(0, call->y, call->x, SIZE)); /* mistake */
    return call->wrong ? 0 : Q6_R_dmwait();
}

static qurt_signal_t progress;

static void work_and_stay(void *call)
{
    Q6_dmstart_A(&descriptors[0]);
    if (!((struct call *)call)->wrong)
        Q6_R_dmwait();
    qurt_signal_set(&progress, 1);
    qurt_signal_wait_any(&progress, 2);
}

SCENARIO(leave_worker_early)
{
    qurt_signal_init(&progress);
    flat(0, call->y, call->x, SIZE);
    spawn(work_and_stay, call);
    qurt_signal_wait_any(&progress, 1);
    return 0;
}

static void start_and_exit(void *call)
{
    Q6_dmstart_A(&descriptors[0]);
    if (!((struct call *)call)->wrong)
        Q6_R_dmwait();
}

SCENARIO(exit_early)
{
    flat(0, call->y, call->x, SIZE);
    return join(spawn(start_and_exit, call));
}

SCENARIO(release_early)
{
    take_tile();
    Q6_dmstart_A(flat(0, tile, call->x, SIZE)); /* cause */
    if (!call->wrong)
        Q6_R_dmwait();
    return HAP_release_VTCM((void *)tile); /* mistake */
}

SCENARIO(unmap_early)
{
    void *mapped = HAP_mmap(NULL, SIZE, HAP_PROT_READ | HAP_PROT_WRITE, 0, call->a, 0);
    Q6_dmstart_A(flat(0, mapped, call->x, SIZE)); /* cause */
    if (!call->wrong)
        Q6_R_dmwait();
    return HAP_munmap(mapped, SIZE); /* mistake */
}

SCENARIO(prefetch_for_next_call)
{
    take_tile();
    Q6_dmstart_A(flat(0, tile, HAP_mmap(NULL, SIZE, HAP_PROT_READ, 0, call->a, 0), SIZE));
    return 0;
}

SCENARIO(use_prefetched)
{
    Q6_R_dmwait();
    memcpy(call->y, (void *)tile, SIZE);
    return HAP_munmap((void *)descriptors[0].source, SIZE) || finish();
}

SCENARIO(past_the_source)
{
    take_tile();
    Q6_dmstart_A(flat(0, tile, call->x, SIZE + call->wrong)); /* mistake */
    return finish();
}

SCENARIO(past_the_target)
{
    Q6_dmstart_A(rows(0, call->y, call->x, 16, 4 + call->wrong, KIB, 16)); /* mistake */
    return Q6_R_dmwait();
}

SCENARIO(copy_unwritten_tile)
{
    take_tile();
    if (!call->wrong)
        memset((void *)tile, 0, SIZE);
    Q6_dmstart_A(flat(0, call->y, tile, SIZE)); /* mistake */
    return finish();
}

static uint8_t *tile_of_64_kib(const struct call *call)
{
    uint8_t *start = (uint8_t *)(tile = HAP_request_VTCM(128 * KIB, 1));
    for (int offset = 0; offset < (call->wrong ? 60 : 64) * KIB; offset += 128)
        *(HVX_Vector *)(start + offset) = Q6_V_vzero();
    return start;
}

/* It copies the first `a` bytes of each 4 KiB. */
SCENARIO(copy_unwritten_end)
{
    uint8_t *from = tile_of_64_kib(call);
    Q6_dmstart_A(rows(0, from + 64 * KIB, from, call->a, 16, SIZE, SIZE)); /* mistake */
    return finish();
}

SCENARIO(memcpy_unwritten_end)
{
    uint8_t *from = tile_of_64_kib(call);
    memcpy(from + 64 * KIB, from, 64 * KIB); /* mistake */
    return finish();
}

static void keep_cache_in_step(int way, uint8_t *address, qurt_mem_cache_op_t operation)
{
    if (way == 0)
        qurt_mem_cache_clean((qurt_addr_t)address, 1, operation, QURT_MEM_DCACHE);
    else if (way == 1)
        qurt_mem_cache_clean(0, 0, QURT_MEM_CACHE_FLUSH_INVALIDATE_ALL, QURT_MEM_DCACHE);
    else
        Q6_dccleaninva_A(address);
}

/* `b` is the way in which the correct version manages the cache. */
SCENARIO(bypass_unflushed)
{
    take_tile();
    for (int round = 0; round < 2; round++) {
        call->y[300] = 1; /* cause */
        if (!call->wrong || round == 0)
            keep_cache_in_step(call->b, call->y + 300, QURT_MEM_CACHE_FLUSH);
        Q6_dmstart_A(flat(0, tile, call->y, SIZE | BYPASS_FROM)); /* mistake */
        Q6_R_dmwait();
    }
    return finish();
}

SCENARIO(bypass_beside_stores)
{
    take_tile();
    call->y[10] = tile[0] = 1;
    Q6_dmstart_A(flat(0, tile + 128, call->y + 11, 100 | BYPASS_FROM));
    Q6_dmstart_A(flat(1, tile + 256, call->y, 100));
    Q6_dmstart_A(flat(2, tile + 384, tile, 1 | BYPASS_FROM | BYPASS_TO));
    return finish();
}

SCENARIO(read_behind_bypass)
{
    volatile uint8_t *y = call->y;
    (void)y[300];
    Q6_dmstart_A(flat(0, y, call->x, SIZE | BYPASS_TO)); /* cause */
    Q6_R_dmwait();
    if (!call->wrong)
        keep_cache_in_step(call->b, call->y + 300, QURT_MEM_CACHE_INVALIDATE);
    CHECK(y[600] == call->x[600]);
    CHECK(y[300] == call->x[300]); /* mistake */
    return 0;
}

SCENARIO(zero_a_line)
{
    memset(call->y, 1, SIZE);
    Q6_dczeroa_A(call->y + 70);
    return 0;
}

SCENARIO(misaligned_descriptor)
{
    descriptors[0] = (struct descriptor){0};
    Q6_dmstart_A((char *)descriptors + 16 - 8 * call->wrong); /* mistake */
    return Q6_R_dmwait();
}

SCENARIO(compression)
{
    Q6_dmstart_A(flat(0, call->y, call->x, 16 | call->wrong * COMPRESSED)); /* mistake */
    return Q6_R_dmwait();
}

SCENARIO(looping_chain)
{
    flat(0, call->y, call->x, 16)->next = flat(1, call->y, call->x, 16);
    descriptors[1].next = call->wrong ? descriptors : NULL;
    Q6_dmstart_A(descriptors); /* mistake */
    return Q6_R_dmwait();
}
