/* Values that each thread has its own copy of. */
#ifndef HTPSIM_QURT_TLS_H
#define HTPSIM_QURT_TLS_H

#include "qurt_error.h"

#ifdef __cplusplus
extern "C" {
#endif

int qurt_tls_create_key(int *key, void (*destructor)(void *));
int qurt_tls_delete_key(int key);
int qurt_tls_set_specific(int key, const void *value);
void *qurt_tls_get_specific(int key);

#ifdef __cplusplus
}
#endif

#endif
