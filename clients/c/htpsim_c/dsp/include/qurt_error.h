/* What QuRT's functions return. */
#ifndef HTPSIM_QURT_ERROR_H
#define HTPSIM_QURT_ERROR_H

#define QURT_EOK 0

/* Assumed: open code uses these names, and shows no values. */
#define QURT_EVAL 1
#define QURT_EMEM 2
#define QURT_EINVALID 3
#define QURT_EFAILED 4
#define QURT_ENOTHREAD 5
#define QURT_EFATAL (-1)

#endif
