/* The DSP's heap, and the buffers that the host has mapped with `fastrpc_mmap`. */
#ifndef HTPSIM_HAP_MEM_H
#define HTPSIM_HAP_MEM_H

#include <stdlib.h>

#include "AEEStdDef.h"
#include "AEEStdErr.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The values are assumed. */
#define HAP_PROT_NONE 0
#define HAP_PROT_READ 1
#define HAP_PROT_WRITE 2
#define HAP_PROT_EXEC 4

/* Each maps an fd that the host gave with FASTRPC_MAP_FD_DELAYED. Failure is `(void *)-1`. */
void *HAP_mmap(void *hint, int size_bytes, int protection, int flags, int fd, long offset);
void *HAP_mmap2(void *hint, size_t size_bytes, int protection, int flags, int fd, long offset);
int HAP_munmap(void *address, int size_bytes);
int HAP_munmap2(void *address, size_t size_bytes);

/* Finds an fd that the host mapped with FASTRPC_MAP_FD. Each get needs a put. */
int HAP_mmap_get(int fd, void **address, uint64 *physical_address);
int HAP_mmap_put(int fd);

/* Mappings beyond 32 bits, which come after v79. Code that names them builds, and a call ends the
 * session, because htpsim does not model them. The values are assumed.
 */
#define HAP_MEM_CACHE_NON_SHARED 0x10
#define HAP_MEM_FLAGS_EXTENDED_MAP 1

typedef enum { HAP_MEM_MAP = 1, HAP_MEM_UNMAP } HAP_mem_req_t;

typedef struct {
    HAP_mem_req_t request_id;
    union {
        struct {
            uint64 len, dsp_va;
            int prot, flags, fd;
        } mmap;
        struct {
            uint64 len, dsp_va;
        } munmap;
    };
} HAP_mem_req_payload_t;

int HAP_mem_request(HAP_mem_req_payload_t *payload);

int HAP_malloc(uint32 size_bytes, void **address);
int HAP_free(void *address);

#ifdef __cplusplus
}
#endif

#endif
