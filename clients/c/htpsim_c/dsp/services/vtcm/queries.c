/* How much VTCM the chip has, and how much is free. */

#include <HAP_compute_res.h>
#include <HAP_vtcm_mgr.h>

#include "dsp/runtime/access.h"
#include "dsp/runtime/channel.h"
#include "dsp/services/chip.h"

/* Each of the MMU's page sizes is four times the one before. */
enum { SMALLEST_PAGE_BYTES = 4 << 10, LARGEST_PAGE_BYTES = 16 << 20 };

/* Assumed: a block is made of the largest pages that fit. */
static compute_res_vtcm_page_t layout_of(unsigned size_bytes)
{
    compute_res_vtcm_page_t layout = {.block_size = size_bytes};
    for (unsigned page_bytes = LARGEST_PAGE_BYTES; page_bytes >= SMALLEST_PAGE_BYTES;
         page_bytes /= 4) {
        if (size_bytes >= page_bytes)
            layout.page_list[layout.page_list_len++] =
                (compute_res_vtcm_page_def_t){page_bytes, size_bytes / page_bytes};
        size_bytes %= page_bytes;
    }
    return layout;
}

static unsigned largest_free_block(const void *site)
{
    struct frame reply = channel_ask(site, "dsp_query_vtcm", "%s", "");
    unsigned size_bytes = json_number(reply.header, "value");
    frame_release(&reply);
    return size_bytes;
}

static void give(unsigned *destination, unsigned value)
{
    if (destination)
        *destination = value;
}

int HAP_compute_res_query_VTCM(unsigned int application, unsigned int *total_bytes,
                               compute_res_vtcm_page_t *total_layout, unsigned int *available_bytes,
                               compute_res_vtcm_page_t *available_layout)
{
    (void)application; /* All of VTCM is one partition. */
    unsigned free_bytes = available_bytes || available_layout ? largest_free_block(CALLER) : 0;
    give(total_bytes, chip()->vtcm_bytes);
    give(available_bytes, free_bytes);
    if (total_layout)
        *total_layout = layout_of(chip()->vtcm_bytes);
    if (available_layout)
        *available_layout = layout_of(free_bytes);
    return AEE_SUCCESS;
}

/* It gives all of VTCM as one page, as the host's VTCM_PAGE capability does. */
int HAP_query_total_VTCM(unsigned int *page_bytes, unsigned int *page_count)
{
    give(page_bytes, chip()->vtcm_bytes);
    give(page_count, 1);
    return AEE_SUCCESS;
}

int HAP_query_avail_VTCM(unsigned int *block_bytes, unsigned int *largest_page_bytes,
                         unsigned int *page_count)
{
    compute_res_vtcm_page_t layout = layout_of(largest_free_block(CALLER));
    give(block_bytes, layout.block_size);
    give(largest_page_bytes, layout.page_list[0].page_size);
    give(page_count, layout.page_list[0].num_pages);
    return AEE_SUCCESS;
}
