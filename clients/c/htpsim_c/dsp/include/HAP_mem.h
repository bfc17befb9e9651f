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

int HAP_malloc(uint32 size_bytes, void **address);
int HAP_free(void *address);

#ifdef __cplusplus
}
#endif

#endif
