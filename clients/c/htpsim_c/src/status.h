/* Status callbacks, which run on a thread of the library's. */
#pragma once

/* Start that thread, on a connection of its own. Gives the connection, or NO_FD. */
int status_listen(long process_number);
