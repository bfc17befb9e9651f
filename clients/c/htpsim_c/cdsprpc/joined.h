/* Further connections of this process, on which invokes wait while other threads make calls.
 * The caller of each function must hold the library's lock.
 */
#pragma once

#include "connection.h"

/* Returns a connection that no other thread is using, or NULL if none can be opened. */
struct connection *joined_take(long process_number);

void joined_give_back(struct connection *connection);

/* Closes every one, in use or not. This is for a forked child, which has no other threads. */
void joined_close_all(void);
