/* How DSP code reaches the host's buffers by their fds, and its own heap. */

#include <HAP_mem.h>

#include "dsp/runtime/access.h"
#include "dsp/runtime/channel.h"
#include "dsp/runtime/regions.h"
#include "dsp/services/dma.h"

#define MAP_FAILED ((void *)-1)

/* Releases a reply whose value is a region, and returns its address, or NULL for a refusal. */
static void *address_in(struct frame reply, const void *site)
{
    uint32_t region = json_number(reply.header, "value");
    frame_release(&reply);
    if (region == 0)
        return NULL;
    void *address = regions_address(region);
    if (!address)
        channel_crash(site, "htpsim's DSP process has no addresses left for the mapping");
    return address;
}

static void *map(long long size_bytes, int protection, int fd, long offset, const void *site)
{
    struct frame reply =
        channel_ask(site, "dsp_mmap", "\"fd\":%d,\"offset\":%ld,\"size\":%lld,\"writable\":%s", fd,
                    offset, size_bytes, json_bool(protection & HAP_PROT_WRITE));
    void *address = address_in(reply, site);
    return address ? address : MAP_FAILED;
}

static int unmap(void *address, size_t size_bytes, const void *site)
{
    struct place place = regions_locate((uintptr_t)address);
    if (place.region && place.offset == 0)
        dma_finish_copies_in(address, size_bytes, "unmap", site);
    return channel_tell(site, "dsp_munmap", PLACE("place"), AS_PLACE(place));
}

void *HAP_mmap(void *hint, int size_bytes, int protection, int flags, int fd, long offset)
{
    (void)hint, (void)flags;
    return map(size_bytes, protection, fd, offset, CALLER);
}

void *HAP_mmap2(void *hint, size_t size_bytes, int protection, int flags, int fd, long offset)
{
    (void)hint, (void)flags;
    return map(size_bytes, protection, fd, offset, CALLER);
}

int HAP_munmap(void *address, int size_bytes)
{
    return unmap(address, size_bytes, CALLER);
}

int HAP_munmap2(void *address, size_t size_bytes)
{
    return unmap(address, size_bytes, CALLER);
}

/* htpsim has no physical addresses, so it gives the DSP's own address for one. */
int HAP_mmap_get(int fd, void **address, uint64 *physical_address)
{
    void *found = address_in(channel_ask(CALLER, "dsp_mmap_get", "\"fd\":%d", fd), CALLER);
    if (!found)
        return AEE_EFAILED;
    if (address)
        *address = found;
    if (physical_address)
        *physical_address = (uintptr_t)found;
    return AEE_SUCCESS;
}

int HAP_mmap_put(int fd)
{
    return channel_tell(CALLER, "dsp_mmap_put", "\"fd\":%d", fd);
}

/* The skeleton of a method that has a dma handle declares this itself, and calls it. */
int adsp_mmap_fd_getinfo(int fd, uint32_t *size_bytes)
{
    struct frame reply = channel_ask(CALLER, "dsp_measure_fd", "\"fd\":%d", fd);
    int status = json_number(reply.header, "status");
    if (status == AEE_SUCCESS)
        *size_bytes = json_number(reply.header, "value");
    frame_release(&reply);
    return status;
}

int HAP_mem_request(HAP_mem_req_payload_t *payload)
{
    (void)payload;
    channel_crash(CALLER, "it calls `HAP_mem_request`, which htpsim does not model");
}

int HAP_malloc(uint32 size_bytes, void **address)
{
    *address = malloc(size_bytes);
    return *address ? AEE_SUCCESS : AEE_ENOMEMORY;
}

int HAP_free(void *address)
{
    free(address);
    return AEE_SUCCESS;
}
