/* The DSP side of the tests. A comment that ends a line is how they find its number. */
#include <HAP_compute_res.h>
#include <HAP_power.h>
#include <HAP_vtcm_mgr.h>
#include <string.h>

#include "intrinsics.h"
#include "record.h"

enum { VTCM_BYTES = 256 * 1024 };
enum instruction { CLEAR, BIAS, ACTIVATION, DEEP, SINGLE, WEIGHT, STORE, STORE_POSITIVE,
                   INTRINSICS };
enum omitted { NOTHING, LOCK, POWER, VTCM, DMA_WAIT };
enum touch { MASKED_STORE, GATHER_FROM, GATHER_TO, SCATTER };

int intrinsics_open(const char *uri, remote_handle64 *handle)
{
    *handle = 1;
    return 0;
}

int intrinsics_close(remote_handle64 handle)
{
    return 0;
}

int intrinsics_run(remote_handle64 handle, unsigned char *records, int size_bytes)
{
    static struct record record;
    void *vtcm = HAP_request_VTCM(sizeof record.memory, 1);
    for (unsigned char *next = records; next < records + size_bytes; next += sizeof record) {
        memcpy(&record, next, sizeof record);
        run_record(&record, vtcm);
        memcpy(next, &record, sizeof record);
    }
    return HAP_release_VTCM(vtcm);
}

static void start_copy(void *to, const void *from, unsigned size_bytes)
{
    static _Alignas(16) struct {
        void *next;
        unsigned size_bytes;
        const void *from, *to;
    } descriptor;
    descriptor = (__typeof__(descriptor)){NULL, size_bytes, from, to};
    Q6_dmstart_A(&descriptor);
}

/* Adds a product to itself. The operands are in the tiles where test_hmx.py puts them. */
static void multiply_by_intrinsics(char (*tiles)[2048], int range)
{
    Q6_mxclracc_hf();
    Q6_bias_mxmem2_A(tiles[2]);
    Q6_activation_hf_mxmem_RR((int)tiles[4], 2047);
    Q6_weight_hf_mxmem_RR((int)tiles[40], range);
    Q6_activation_hf_mxmem_RR_deep((int)tiles[4], 2047);
    Q6_weight_hf_mxmem_RR((int)tiles[40], range);
    Q6_mxmem_AR_after_hf(tiles[0], 0);
}

static void run_on_hmx(enum instruction instruction, void *address, int range)
{
#define HMX(text) __asm__ volatile(text : : "r"(address), "r"(range) : "memory")
    switch (instruction) {
    case CLEAR: HMX("mxclracc.hf"); break; /* CLEAR */
    case BIAS: HMX("bias = mxmem2(%0)"); break; /* BIAS */
    case ACTIVATION: HMX("activation.hf = mxmem(%0, %1)"); break; /* ACTIVATION */
    case DEEP: HMX("activation.hf = mxmem(%0, %1):deep"); break; /* DEEP */
    case SINGLE: HMX("activation.hf = mxmem(%0, %1):single"); break; /* SINGLE */
    case WEIGHT: HMX("weight.hf = mxmem(%0, %1)"); break; /* WEIGHT */
    case STORE: HMX("mxmem(%0, %1):after.hf = acc"); break; /* STORE */
    case STORE_POSITIVE: HMX("mxmem(%0, %1):after:pos.hf = acc"); break; /* STORE_POSITIVE */
    case INTRINSICS: multiply_by_intrinsics(address, range); break;
    }
}

int intrinsics_hmx(remote_handle64 handle, const int32 *words, int word_count,
                   unsigned char *memory, int size_bytes, int omitted)
{
    static _Alignas(2048) unsigned char not_vtcm[2048];
    HAP_power_request_t vote = {.type = HAP_power_set_HMX, .hmx.power_up = omitted != POWER};
    HAP_power_set(NULL, &vote);
    compute_res_attr_t request;
    HAP_compute_res_attr_init(&request);
    HAP_compute_res_attr_set_vtcm_param(&request, VTCM_BYTES, 1);
    HAP_compute_res_attr_set_hmx_param(&request, 1);
    unsigned context = HAP_compute_res_acquire(&request, 0);
    unsigned char *vtcm = HAP_compute_res_attr_get_vtcm_ptr(&request);

    memcpy(vtcm, memory, size_bytes);
    if (omitted == DMA_WAIT) /* The copy covers the operand of the last instruction. */
        start_copy(vtcm + words[word_count - 2], not_vtcm, sizeof not_vtcm);
    if (omitted != LOCK)
        HAP_compute_res_hmx_lock(context);
    for (const int32 *next = words; next < words + word_count; next += 3)
        run_on_hmx(next[0], omitted == VTCM ? not_vtcm : vtcm + next[1], next[2]);
    HAP_compute_res_hmx_unlock(context);
    Q6_R_dmwait();
    memcpy(memory, vtcm, size_bytes);
    return HAP_compute_res_release(context);
}

/* Each instruction touches the four bytes at the address, and no others there. */
int intrinsics_touch(remote_handle64 handle, int instruction, int offset, boolean in_vtcm,
                     unsigned char *memory, int size_bytes)
{
    unsigned char *vtcm = memset(HAP_request_VTCM(VTCM_BYTES, 1), 0, VTCM_BYTES);
    unsigned char *address = (in_vtcm ? vtcm : memory) + offset;
    HVX_Vector zero = Q6_V_vzero(), ones = Q6_Vb_vsplat_R(1);
    HVX_VectorPred word = Q6_Q_and_QQn(Q6_Q_vsetq2_R((int)address + 4), Q6_Q_vsetq_R((int)address));
    switch ((enum touch)instruction) {
    case MASKED_STORE: Q6_vmem_QRIV(word, address, ones); break; /* MASKED_STORE */
    case GATHER_FROM: Q6_vgather_ARMVw(vtcm, (int)address, 3, zero); break; /* GATHER_FROM */
    case GATHER_TO: Q6_vgather_AQRMVw(address, word, (int)vtcm, 3, zero); break; /* GATHER_TO */
    case SCATTER: Q6_vscatter_RMVwV((int)address, 3, zero, ones); break; /* SCATTER */
    }
    __asm__ volatile("vmem(%0+#0):scatter_release\n"
                     "v0 = vmem(%0+#0)" : : "r"(vtcm) : "v0", "memory");
    return HAP_release_VTCM(vtcm);
}

/* Each instruction touches the words at offsets 0, 64 and 124 of VTCM, and none between them. */
int intrinsics_race(remote_handle64 handle, int instruction, int offset, boolean copies_to_vtcm)
{
    static int word;
    HVX_Vector *vtcm = memset(HAP_request_VTCM(VTCM_BYTES, 1), 0, VTCM_BYTES), *other = vtcm + 1;
    HVX_Vector offsets = {0};
    HVX_VectorPred q = {0};
    offsets[16] = 64;
    offsets[31] = 124;
    q[0] = q[16] = q[31] = -1;
    char *copied = (char *)vtcm + offset;
    if (copies_to_vtcm)
        start_copy(copied, &word, sizeof word);
    else
        start_copy(&word, copied, sizeof word);
    switch ((enum touch)instruction) {
    case MASKED_STORE: Q6_vmem_QRIV(q, vtcm, offsets); break; /* race 0 */
    case GATHER_FROM: Q6_vgather_ARMVw(other, (int)vtcm, 127, offsets); break; /* race 1 */
    case GATHER_TO: Q6_vgather_AQRMVw(vtcm, q, (int)other, 127, offsets); break; /* race 2 */
    case SCATTER: Q6_vscatter_RMVwV((int)vtcm, 127, offsets, offsets); break; /* race 3 */
    }
    Q6_R_dmwait();
    return HAP_release_VTCM(vtcm);
}
