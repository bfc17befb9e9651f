/* Blends the second half of `images` into the first, with fixed-point weights, `passes` times. */
#include <hexagon_types.h>

int blend_run(unsigned char *images, int size_bytes, int passes)
{
    int count = size_bytes / 2 / sizeof(HVX_Vector);
    HVX_Vector *first = (HVX_Vector *)images, *second = first + count;
    while (passes--) {
        for (int i = 0; i < count; i++) {
            HVX_VectorPair sums = Q6_Wh_vmpy_VubRb(first[i], 0x7F7F7F7F);
            sums = Q6_Wh_vmpyacc_WhVubRb(sums, second[i], 0x01010101);
            first[i] = Q6_Vub_vasr_VhVhR_rnd_sat(Q6_V_hi_W(sums), Q6_V_lo_W(sums), 7);
        }
    }
    return 0;
}
