/* QuRT's signals: 32 bits that threads set, clear and wait for. A wait clears none. */
#ifndef HTPSIM_QURT_SIGNAL_H
#define HTPSIM_QURT_SIGNAL_H

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    unsigned int bits;
} qurt_signal_t;

/* The values are assumed. */
#define QURT_SIGNAL_ATTR_WAIT_ANY 0
#define QURT_SIGNAL_ATTR_WAIT_ALL 1

void qurt_signal_init(qurt_signal_t *signal);
void qurt_signal_destroy(qurt_signal_t *signal);
void qurt_signal_set(qurt_signal_t *signal, unsigned int mask);
void qurt_signal_clear(qurt_signal_t *signal, unsigned int mask);
unsigned int qurt_signal_get(qurt_signal_t *signal);

/* Each returns all the bits that were set when the wait ended. */
unsigned int qurt_signal_wait(qurt_signal_t *signal, unsigned int mask, unsigned int any_or_all);
unsigned int qurt_signal_wait_any(qurt_signal_t *signal, unsigned int mask);
unsigned int qurt_signal_wait_all(qurt_signal_t *signal, unsigned int mask);

/* The same, for code that only ever waits for any bit of a mask. */
typedef qurt_signal_t qurt_anysignal_t;
#define qurt_anysignal_init qurt_signal_init
#define qurt_anysignal_destroy qurt_signal_destroy
#define qurt_anysignal_set qurt_signal_set
#define qurt_anysignal_clear qurt_signal_clear
#define qurt_anysignal_get qurt_signal_get
#define qurt_anysignal_wait qurt_signal_wait_any

#ifdef __cplusplus
}
#endif

#endif
