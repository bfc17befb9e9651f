/* The provider's part of one of the program's sessions. */
#pragma once

#include <stdatomic.h>

#include "options.h"

struct session {
    OrtEp functions; /* First, so that a pointer to it is also one to the whole. */
    char *provider;  /* The name under which the program registered it. */
    char *site;      /* Where the program made it. */
    struct options options;
    int64_t number; /* The device's. */
    atomic_bool placement_is_unreported;
    OrtStatus *placement_failure; /* Kept for `Compile`, whose errors reach the program. */
};

OrtStatus *session_open(const char *provider, const OrtSessionOptions *options, OrtEp **opened);
void session_close(OrtEp *opened);
