/* The mistake of ggml-org/llama.cpp#24470: rows are stored at a padded stride, and then loaded as
 * aligned vectors at the unpadded one.
 */
#include "padded_rows.h"

#include <hexagon_types.h>
#include <hvx_hexagon_protos.h>
#include <string.h>

enum { MOST_ROWS = 4 };

int padded_rows_sum(const int *rows, int rowsLen, int row_length, boolean at_padded_stride,
                    int *totals, int totalsLen)
{
    static HVX_Vector scratch[MOST_ROWS];
    int row_count = rowsLen / row_length, row_bytes = row_length * sizeof *rows;
    for (int row = 0; row < row_count; row++)
        memcpy(&scratch[row], rows + row * row_length, row_bytes);

    int stride_bytes = at_padded_stride ? sizeof *scratch : row_bytes;
    HVX_Vector sum = Q6_V_vzero();
    const char *next = (const char *)scratch;
    for (int row = 0; row < row_count; row++, next += stride_bytes)
        sum = Q6_Vw_vadd_VwVw(sum, *(const HVX_Vector *)next);
    memcpy(totals, &sum, totalsLen * sizeof *totals);
    return 0;
}
