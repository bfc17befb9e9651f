/* Linux's futexes, on which each of QuRT's ways to wait is built. */
#pragma once

#include <limits.h>

enum { ALL_WAITERS = INT_MAX };

/* Sleeps if `word` holds `expected`. It may return early. */
void futex_wait(const void *word, unsigned expected);

/* Wakes at most `count` threads, and returns how many it woke. */
int futex_wake(const void *word, int count);
