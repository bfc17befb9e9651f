/* The HVX contexts, of which a chip has fewer than it has threads. */
#ifndef HTPSIM_QURT_HVX_H
#define HTPSIM_QURT_HVX_H

#include "qurt_error.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { QURT_HVX_MODE_64B = 0, QURT_HVX_MODE_128B = 1 } qurt_hvx_mode_t;

/* Bits 15 to 8 of the result count the contexts for vectors of 128 bytes. */
int qurt_hvx_get_units(void);

/* A lock waits until a context is free. htpsim has no 64-byte mode, and refuses it. */
int qurt_hvx_lock(qurt_hvx_mode_t mode);
int qurt_hvx_try_lock(qurt_hvx_mode_t mode);
int qurt_hvx_unlock(void);
int qurt_hvx_get_mode(void);

/* A reservation returns how many contexts it has, and keeps no other session out. */
#define QURT_HVX_RESERVE_ALL 0              /* Assumed. */
#define QURT_HVX_RESERVE_ALL_AVAILABLE 0xff /* Assumed. */
int qurt_hvx_reserve(int count);
int qurt_hvx_cancel_reserve(void);

#ifdef __cplusplus
}
#endif

#endif
