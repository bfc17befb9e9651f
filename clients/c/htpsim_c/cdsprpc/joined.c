#include "joined.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "text.h"

struct joined {
    struct connection connection; /* First, so that a pointer to it is also one to the whole. */
    long process_number;
    bool in_use;
    struct joined *next;
};

static struct joined *all;

static bool has_fd_to_spare(void)
{
    int fd = eventfd(0, EFD_CLOEXEC);
    return fd >= 0 && close(fd) == 0;
}

static struct joined *idle_or_new(void)
{
    struct joined *joined = all;
    while (joined && joined->in_use)
        joined = joined->next;
    if (!joined) {
        joined = or_die(malloc(sizeof *joined));
        *joined = (struct joined){.connection.fd = NO_FD, .next = all};
        all = joined;
    }
    return joined;
}

struct connection *joined_take(long process_number)
{
    struct joined *joined = idle_or_new();
    if (joined->process_number != process_number || connection_was_taken(&joined->connection))
        connection_close(&joined->connection);
    if (joined->connection.fd == NO_FD && has_fd_to_spare()) {
        long unused;
        char *arguments = format("\"number\":%ld", process_number);
        joined->connection = connection_open("native_join", arguments, &unused);
        joined->process_number = process_number;
        free(arguments);
    }
    joined->in_use = joined->connection.fd != NO_FD;
    return joined->in_use ? &joined->connection : NULL;
}

void joined_give_back(struct connection *connection)
{
    ((struct joined *)connection)->in_use = false;
}

void joined_close_all(void)
{
    for (struct joined *joined = all; joined; joined = joined->next) {
        connection_close(&joined->connection);
        joined->in_use = false;
    }
}
