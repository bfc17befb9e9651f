/* The DSP's side of qadd.idl. Each thread streams its share of the tiles through VTCM, and works
 * on one tile while DMA fetches the next and stores the last.
 */
#include "qadd.h"

#include <HAP_compute_res.h>
#include <HAP_mem.h>
#include <hexagon_types.h>
#include <qurt.h>

#include "dma.h"

enum {
    THREADS = 4,
    STACK_BYTES = 8192,
    TILE_VECTORS = 64,
    TILE_BYTES = TILE_VECTORS * sizeof(HVX_Vector),
    TABLE_BYTES = qadd_TABLE_ENTRIES * sizeof(uint16_t),
    VTCM_TIMEOUT_US = 100000,
};

struct tile {
    HVX_Vector a[TILE_VECTORS], b[TILE_VECTORS], y[TILE_VECTORS];
};

/* One thread's part of VTCM. */
struct scratch {
    struct tile tiles[2];
    HVX_Vector gathered[2];
};

struct vtcm {
    uint16_t table[qadd_TABLE_ENTRIES];
    struct scratch scratch[THREADS];
};

struct qadd {
    unsigned int context;
    struct vtcm *vtcm;
    uint16_t *table; /* In the host's buffer. */
    uint64_t stacks[THREADS][STACK_BYTES / sizeof(uint64_t)];
};

struct job {
    const uint8_t *a, *b;
    uint8_t *y;
    int bytes;
    int a_weights, b_weights; /* A weight in each byte, as vmpy takes it. */
    const uint16_t *table;
    struct scratch *scratch;
};

static int smaller(int a, int b)
{
    return a < b ? a : b;
}

static struct qadd *state_of(remote_handle64 handle)
{
    return (struct qadd *)(uintptr_t)handle;
}

/* Works on whole vectors. The lanes past the end of the data are never stored. */
static void add_tile(const struct job *job, struct tile *tile, int bytes)
{
    const HVX_Vector even = Q6_Vh_vsplat_R(0xfffe);
    const size_t table = (size_t)job->table;
    HVX_Vector *gathered = job->scratch->gathered;
    for (int index = 0; index * (int)sizeof(HVX_Vector) < bytes; index++) {
        HVX_VectorPair sums = Q6_Wuh_vmpy_VubRub(tile->a[index], job->a_weights);
        sums = Q6_Wuh_vmpyacc_WuhVubRub(sums, tile->b[index], job->b_weights);
        /* An entry's offset in bytes is its sum / 16 * 2. */
        HVX_Vector low = Q6_V_vand_VV(Q6_Vuh_vlsr_VuhR(Q6_V_lo_W(sums), 3), even);
        HVX_Vector high = Q6_V_vand_VV(Q6_Vuh_vlsr_VuhR(Q6_V_hi_W(sums), 3), even);
        Q6_vgather_ARMVh(&gathered[0], table, TABLE_BYTES - 1, low);
        Q6_vgather_ARMVh(&gathered[1], table, TABLE_BYTES - 1, high);
        tile->y[index] = Q6_Vb_vshuffe_VbVb(gathered[1], gathered[0]);
    }
}

static struct tile *tile_at(const struct job *job, int offset)
{
    return &job->scratch->tiles[offset / TILE_BYTES % 2];
}

static int bytes_at(const struct job *job, int offset)
{
    return smaller(TILE_BYTES, job->bytes - offset);
}

static void fetch(struct dma_chain *chain, const struct job *job, int offset)
{
    dma_add(chain, tile_at(job, offset)->a, job->a + offset, bytes_at(job, offset));
    dma_add(chain, tile_at(job, offset)->b, job->b + offset, bytes_at(job, offset));
}

static void store(struct dma_chain *chain, const struct job *job, int offset)
{
    dma_add(chain, job->y + offset, tile_at(job, offset)->y, bytes_at(job, offset));
}

static void work(void *argument)
{
    const struct job *job = argument;
    struct dma_chain chain = {0};
    /* The first round only fetches, and the last only stores. */
    for (int offset = -TILE_BYTES; offset - TILE_BYTES < job->bytes; offset += TILE_BYTES) {
        if (offset >= TILE_BYTES)
            store(&chain, job, offset - TILE_BYTES);
        if (offset + TILE_BYTES < job->bytes)
            fetch(&chain, job, offset + TILE_BYTES);
        dma_start(&chain);
        if (offset >= 0 && offset < job->bytes)
            add_tile(job, tile_at(job, offset), bytes_at(job, offset));
        dma_wait(&chain);
    }
    qurt_thread_exit(0);
}

static int start_thread(qurt_thread_t *thread, void *stack, struct job *job)
{
    qurt_thread_attr_t attributes;
    qurt_thread_attr_init(&attributes);
    qurt_thread_attr_set_name(&attributes, "qadd");
    qurt_thread_attr_set_priority(&attributes, qurt_thread_get_priority(qurt_thread_get_id()));
    qurt_thread_attr_set_stack_addr(&attributes, stack);
    qurt_thread_attr_set_stack_size(&attributes, STACK_BYTES);
    return qurt_thread_create(thread, &attributes, work, job);
}

/* Gives each thread a run of whole tiles, and waits for them all. */
static AEEResult run_threads(struct qadd *state, struct job whole, int tiles)
{
    const int share_bytes = (tiles + THREADS - 1) / THREADS * TILE_BYTES;
    struct job jobs[THREADS];
    qurt_thread_t threads[THREADS];
    AEEResult result = AEE_SUCCESS;
    int started = 0, status;
    for (int offset = 0; offset < whole.bytes; offset += share_bytes, started++) {
        struct job *job = &jobs[started];
        *job = whole;
        job->a += offset, job->b += offset, job->y += offset;
        job->bytes = smaller(share_bytes, whole.bytes - offset);
        job->scratch = &state->vtcm->scratch[started];
        if (start_thread(&threads[started], state->stacks[started], job) != QURT_EOK) {
            result = AEE_EFAILED;
            break;
        }
    }
    while (started)
        qurt_thread_join(threads[--started], &status);
    return result;
}

/* The context is cached: it keeps its address, but holds VTCM only during a run. */
int qadd_open(const char *uri, remote_handle64 *handle)
{
    (void)uri;
    struct qadd *state = calloc(1, sizeof *state);
    if (!state)
        return AEE_ENOMEMORY;
    compute_res_attr_t request;
    HAP_compute_res_attr_init(&request);
    HAP_compute_res_attr_set_cache_mode(&request, 1);
    HAP_compute_res_attr_set_vtcm_param(&request, sizeof(struct vtcm), 1);
    state->context = HAP_compute_res_acquire(&request, VTCM_TIMEOUT_US);
    if (!state->context) {
        free(state);
        return AEE_ENOMEMORY;
    }
    state->vtcm = HAP_compute_res_attr_get_vtcm_ptr(&request);
    *handle = (uintptr_t)state;
    return AEE_SUCCESS;
}

int qadd_close(remote_handle64 handle)
{
    struct qadd *state = state_of(handle);
    if (state->table)
        HAP_munmap(state->table, TABLE_BYTES);
    HAP_compute_res_release(state->context);
    free(state);
    return AEE_SUCCESS;
}

AEEResult qadd_use_table(remote_handle64 handle, int fd)
{
    struct qadd *state = state_of(handle);
    if (state->table)
        return AEE_EALREADY;
    void *table = HAP_mmap(NULL, TABLE_BYTES, HAP_PROT_READ, 0, fd, 0);
    if (table == (void *)-1)
        return AEE_EBADPARM;
    state->table = table;
    return AEE_SUCCESS;
}

AEEResult qadd_run(remote_handle64 handle, const uint8 *a, int aLen, uint8 a_weight, const uint8 *b,
                   int bLen, uint8 b_weight, uint8 *y, int yLen, uint32 *tiles)
{
    struct qadd *state = state_of(handle);
    if (!state->table || bLen != aLen || yLen < aLen || a_weight + b_weight > 256)
        return AEE_EBADPARM;
    if (HAP_compute_res_acquire_cached(state->context, VTCM_TIMEOUT_US))
        return AEE_ENOMEMORY;
    /* Another session may have had the VTCM since the last run. */
    memcpy(state->vtcm->table, state->table, TABLE_BYTES);
    const struct job whole = {
        .a = a,
        .b = b,
        .y = y,
        .bytes = aLen,
        .a_weights = Q6_R_vsplatb_R(a_weight),
        .b_weights = Q6_R_vsplatb_R(b_weight),
        .table = state->vtcm->table,
    };
    *tiles = (aLen + TILE_BYTES - 1) / TILE_BYTES;
    AEEResult result = run_threads(state, whole, *tiles);
    HAP_compute_res_release_cached(state->context);
    return result;
}
