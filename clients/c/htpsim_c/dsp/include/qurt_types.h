/* The types that several of QuRT's headers share. */
#ifndef HTPSIM_QURT_TYPES_H
#define HTPSIM_QURT_TYPES_H

typedef unsigned int qurt_addr_t;
typedef unsigned int qurt_size_t;
typedef unsigned int qurt_thread_t;

#endif
