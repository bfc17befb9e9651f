/* Whether a copy changes anything. Threads often fetch a row that they share to the same place, and
 * then it does not matter whose copy lands first.
 */
#pragma once

#include "dsp/services/dma/descriptors.h"

/* Tells whether all that a transfer writes to `range` is there already. */
bool same_bytes_are_in_place(const struct transfer *transfer, struct range range);

/* Tells whether two transfers write the same bytes wherever their targets overlap. */
bool same_bytes_are_written(const struct transfer *one, const struct transfer *other);
