/* A program that knows nothing of htpsim: it has its own declarations, loads the library at run
 * time, falls back where an older phone lacks something, and calls as a generated stub does.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct argument {
    void *address;
    size_t length;
};

struct reservation {
    const char *domain;
    uint32_t domain_length;
    const char *name;
    uint32_t name_length, effective_domain, session;
};

struct uri_query {
    const char *domain;
    uint32_t domain_length, session;
    const char *module;
    uint32_t module_length;
    char *uri;
    uint32_t uri_length;
};

#define MODULE "file:///libcalculator_skel.so?calculator_skel_handle_invoke&_modver=1.0"

int main(void)
{
    void *library = dlopen("libcdsprpc.so.1", RTLD_NOW);
    void *(*alloc)(int, uint32_t, int) = dlsym(library, "rpcmem_alloc");
    void *(*alloc2)(int, uint32_t, size_t) = dlsym(library, "rpcmem_alloc2");
    void (*release)(void *) = dlsym(library, "rpcmem_free");
    int (*control)(uint32_t, void *, uint32_t) = dlsym(library, "remote_session_control");
    int (*open_module)(const char *, uint64_t *) = dlsym(library, "remote_handle64_open");
    int (*invoke)(uint64_t, uint32_t, void *) = dlsym(library, "remote_handle64_invoke");
    int (*close_module)(uint64_t) = dlsym(library, "remote_handle64_close");
    int (*request_queue)(void *) = dlsym(library, "dspqueue_request");

    char uri[256];
    struct reservation reserved = {"cdsp", 4, "second", 6, 0, 0};
    control(13, &reserved, sizeof reserved);
    struct uri_query query = {"cdsp", 4, reserved.session, MODULE, strlen(MODULE), uri, sizeof uri};
    int uri_status = control(15, &query, sizeof query);
    if (uri_status != 0)
        snprintf(uri, sizeof uri, "%s&_dom=cdsp&_session=%u", MODULE, reserved.session);

    int32_t count = 1000, *values = alloc2 ? alloc2(25, 1, 4000) : alloc(25, 1, 4000);
    for (int32_t index = 0; index < count; index++)
        values[index] = index;
    int64_t total = 0;
    uint64_t handle;
    struct argument arguments[] = {{&count, 4}, {values, 4000}, {&total, 8}};
    if (open_module(uri, &handle) || invoke(handle, 0x02020100, arguments) || close_module(handle))
        return 1;
    printf("alloc2 %d, uri %#x, queue %#x, sum %lld\n", alloc2 != NULL, uri_status,
           request_queue(NULL), (long long)total);

    /* The process is the same one after the library is loaded again. */
    dlclose(library);
    release = dlsym(dlopen("libcdsprpc.so", RTLD_NOW), "rpcmem_free");
    release(values);
}
