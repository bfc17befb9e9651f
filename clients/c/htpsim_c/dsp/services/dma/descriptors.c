/* The layouts are those of TVM's hexagon_user_dma_descriptors.h and llama.cpp's dma-queue.h. */

#include "dsp/services/dma/descriptors.h"

#include "dsp/runtime/access.h"
#include "dsp/runtime/channel.h"
#include "dsp/services/chip.h"

enum {
    DESCRIPTOR_ALIGN_BYTES = 16,
    DIMENSIONS_1D = 0,
    DIMENSIONS_2D = 1,
    TYPE_16_BIT = 0,
    TYPE_24_BIT = 9,
    FIRST_WITH_DMA = 68, /* The architectures. */
    FIRST_WITH_24_BITS = 75,
};

static uint32_t bits(uint32_t word, unsigned lowest, unsigned count)
{
    return word >> lowest & ((1u << count) - 1);
}

static void set_shape(struct transfer *transfer, uint32_t row_bytes, uint32_t count,
                      uint32_t source_stride, uint32_t target_stride)
{
    transfer->source = (struct rows){transfer->source.start, row_bytes, source_stride, count};
    transfer->target = (struct rows){transfer->target.start, row_bytes, target_stride, count};
}

static void require_readable(const void *words, const void *site)
{
    if (!access_check(ACCESS_LOAD, words, sizeof(struct descriptor), site))
        channel_crash(site, "the DMA engine cannot read the descriptor at %p", words);
}

static void read_2d(struct transfer *transfer, const struct descriptor *descriptor,
                    const void *site)
{
    const uint32_t *words = (const uint32_t *)descriptor;
    require_readable(descriptor + 1, site);
    unsigned type = bits(words[4], 0, 8), architecture = chip()->architecture;
    if (type == TYPE_16_BIT)
        set_shape(transfer, bits(words[5], 0, 16), bits(words[5], 16, 16), bits(words[6], 0, 16),
                  bits(words[6], 16, 16));
    else if (type == TYPE_24_BIT && architecture >= FIRST_WITH_24_BITS)
        set_shape(transfer, bits(words[5], 0, 24),
                  bits(words[5], 24, 8) | bits(words[6], 0, 8) << 8, bits(words[6], 8, 24),
                  bits(descriptor->control, 0, 24));
    else
        channel_crash(site, "its 2-D DMA descriptor has type %u, and v%u has only %s", type,
                      architecture, architecture >= FIRST_WITH_24_BITS ? "0 and 9" : "0");
    if (type == TYPE_16_BIT ? words[7] : bits(words[7], 0, 24))
        channel_crash(site, "its 2-D DMA descriptor has an offset, which htpsim does not model");
}

static bool is_past_last_address(const struct rows *rows)
{
    return rows->count > 0 && rows_extent(rows).end > UINT32_MAX;
}

struct transfer descriptor_read(const struct descriptor *descriptor, const void *site)
{
    if (chip()->architecture < FIRST_WITH_DMA)
        channel_crash(site, "it starts user DMA, which v%u lacks", chip()->architecture);
    if ((uintptr_t)descriptor % DESCRIPTOR_ALIGN_BYTES)
        channel_crash(site, "its DMA descriptor is not aligned to %d bytes",
                      DESCRIPTOR_ALIGN_BYTES);
    require_readable(descriptor, site);
    uint32_t control = descriptor->control, dimensions = bits(control, 24, 2);
    if (bits(control, 26, 2))
        channel_crash(site, "its DMA descriptor asks for compression, which htpsim does not model");
    struct transfer transfer = {
        .source.start = descriptor->source,
        .target.start = descriptor->target,
        .target_bypasses_cache = bits(control, 28, 1),
        .source_bypasses_cache = bits(control, 29, 1),
    };
    if (dimensions == DIMENSIONS_1D)
        set_shape(&transfer, bits(control, 0, 24), 1, 0, 0);
    else if (dimensions == DIMENSIONS_2D)
        read_2d(&transfer, descriptor, site);
    else
        channel_crash(site, "bits 25:24 of its DMA descriptor are %u, not 0 or 1", dimensions);
    if (is_past_last_address(&transfer.source) || is_past_last_address(&transfer.target))
        channel_crash(site, "its DMA copy runs past the end of the address space");

    uint32_t row_bytes = transfer.source.row_bytes;
    if (transfer.source.stride_bytes == row_bytes && transfer.target.stride_bytes == row_bytes)
        set_shape(&transfer, row_bytes * transfer.source.count, 1, 0, 0);
    else if (transfer.source.count == 0 || row_bytes == 0)
        set_shape(&transfer, 0, 1, 0, 0);
    return transfer;
}
