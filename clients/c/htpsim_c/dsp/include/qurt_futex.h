/* Sleeping until another thread changes a word. */
#ifndef HTPSIM_QURT_FUTEX_H
#define HTPSIM_QURT_FUTEX_H

#ifdef __cplusplus
extern "C" {
#endif

/* Sleeps if the word holds `expected`. It may return early, so callers test the word again. */
int qurt_futex_wait(void *word, int expected);

/* Wakes at most `count` threads, and returns how many it woke. */
int qurt_futex_wake(void *word, int count);

#ifdef __cplusplus
}
#endif

#endif
