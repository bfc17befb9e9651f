/* A skel with no handles, which holds VTCM from its loading to its unloading. */
#include <stdio.h>
#include <stdlib.h>

#include "HAP_vtcm_mgr.h"
#include "remote.h"

static void *vtcm;
static FILE *notes;

static void say_goodbye(void)
{
    fputs(", atexit", notes);
}

__attribute__((constructor)) static void load(void)
{
    vtcm = HAP_request_VTCM(4096, 0);
    notes = fopen("notes.txt", "w");
    atexit(say_goodbye);
}

__attribute__((destructor)) static void unload(void)
{
    HAP_release_VTCM(vtcm);
    fputs(", destructor", notes);
}

int holder_skel_invoke(uint32_t scalars, remote_arg *arguments)
{
    (void)scalars, (void)arguments;
    fputs("call", notes);
    return vtcm == NULL;
}
