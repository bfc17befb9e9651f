/* Status callbacks, which run on a thread of the library's. */
#pragma once

#include "connection.h"

/* Start that thread, on a connection of its own. Gives that, whose fd may be NO_FD. */
struct connection status_listen(long process_number);
