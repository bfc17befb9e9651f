/* A chain of copies for the user DMA engine, of which each hardware thread has one. */
#pragma once

#include <hexagon_protos.h>
#include <stddef.h>
#include <stdint.h>

enum { DMA_MOST_COPIES = 3 };

struct dma_descriptor {
    struct dma_descriptor *next;
    uint32_t bytes : 24, type : 2, compressed : 2, to_bypass : 1, from_bypass : 1, order : 1,
        done : 1;
    const void *from;
    void *to;
} __attribute__((aligned(16)));

struct dma_chain {
    struct dma_descriptor copies[DMA_MOST_COPIES];
    int count;
};

/* Copies bypass the DSP's cache, since each byte is used once. */
static inline void dma_add(struct dma_chain *chain, void *to, const void *from, uint32_t bytes)
{
    struct dma_descriptor *copy = &chain->copies[chain->count++];
    *copy = (struct dma_descriptor){
        .bytes = bytes, .to_bypass = 1, .from_bypass = 1, .from = from, .to = to};
    if (copy != chain->copies)
        copy[-1].next = copy;
}

static inline void dma_start(struct dma_chain *chain)
{
    if (!chain->count)
        return;
    asm volatile("release(%0):at" : : "r"(chain->copies) : "memory");
    Q6_dmstart_A(chain->copies);
}

static inline void dma_wait(struct dma_chain *chain)
{
    Q6_R_dmwait();
    chain->count = 0;
}
