#include "status.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "connection.h"
#include "remote.h"
#include "text.h"

static void *run_callbacks(void *connection)
{
    struct frame event;
    while (frame_receive((int)(intptr_t)connection, &event)) {
        const char *json = event.header;
        fastrpc_notif_fn_t callback = (fastrpc_notif_fn_t)(uintptr_t)json_number(json, "function");
        callback((void *)(uintptr_t)json_number(json, "context"), (int)json_number(json, "domain"),
                 (int)json_number(json, "session"),
                 (remote_rpc_status_flags_t)json_number(json, "status"));
        frame_release(&event);
    }
    return NULL;
}

struct connection status_listen(long process_number)
{
    long unused;
    char *arguments = format("\"number\":%ld", process_number);
    struct connection connection = connection_open("native_listen", arguments, &unused);
    free(arguments);
    if (connection.fd == NO_FD)
        return connection;

    /* The thread inherits a full mask, so that it takes none of the program's signals. */
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, NULL, run_callbacks, (void *)(intptr_t)connection.fd);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        fprintf(stderr, "htpsim: no thread for status callbacks: %s\n", strerror(error));
        connection_close(&connection);
    } else {
        pthread_detach(thread);
    }
    return connection;
}
