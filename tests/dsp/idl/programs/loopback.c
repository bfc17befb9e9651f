/* A stand-in for FastRPC that hands each call to the skeleton in $SKEL, and prints what travels.
 * Each buffer is copied to memory of exactly its size, so a sanitizer sees any overrun.
 */
#include <dlfcn.h>
#include <malloc.h>
#include <remote.h>
#include <rpcmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FDS 16

static uint32_t fd_bytes[MAX_FDS];

static void *entry_point(void)
{
    void *entry = dlsym(dlopen(getenv("SKEL"), RTLD_NOW), getenv("ENTRY"));
    if (!entry) {
        puts(dlerror());
        abort();
    }
    return entry;
}

static int call_with_handle(remote_handle64 handle, uint32_t scalars, remote_arg *arguments)
{
    return ((int (*)(remote_handle64, uint32_t, remote_arg *))entry_point())(handle, scalars,
                                                                             arguments);
}

static void print_buffers(const char *way, const remote_arg *arguments, unsigned count)
{
    for (unsigned index = 0; index < count; index++) {
        printf("  %s ", way);
        for (size_t at = 0; at < arguments[index].buf.nLen; at++)
            printf("%02x", ((unsigned char *)arguments[index].buf.pv)[at]);
        puts("");
    }
}

/* A handle of 0 stands for an interface that has no handles. */
int remote_handle64_invoke(remote_handle64 handle, uint32_t scalars, remote_arg *arguments)
{
    unsigned inputs = REMOTE_SCALARS_INBUFS(scalars), outputs = REMOTE_SCALARS_OUTBUFS(scalars);
    remote_arg copies[REMOTE_SCALARS_LENGTH(scalars) + 1];
    for (unsigned index = 0; index < REMOTE_SCALARS_LENGTH(scalars); index++) {
        copies[index] = arguments[index];
        size_t bytes = index < inputs + outputs ? arguments[index].buf.nLen : 0;
        if (bytes)
            copies[index].buf.pv = calloc(1, bytes);
        if (bytes && index < inputs)
            memcpy(copies[index].buf.pv, arguments[index].buf.pv, bytes);
    }
    printf("  scalars %08x\n", scalars);
    print_buffers("in", copies, inputs);
    int status = handle ? call_with_handle(handle, scalars, copies)
                        : ((int (*)(uint32_t, remote_arg *))entry_point())(scalars, copies);
    print_buffers("out", copies + inputs, outputs);
    for (unsigned index = 0; index < inputs + outputs; index++) {
        size_t bytes = arguments[index].buf.nLen;
        if (bytes && index >= inputs)
            memcpy(arguments[index].buf.pv, copies[index].buf.pv, bytes);
        if (bytes)
            free(copies[index].buf.pv);
    }
    return status;
}

int remote_handle64_open(const char *uri, remote_handle64 *handle)
{
    uint32_t length = (uint32_t)strlen(uri) + 1;
    remote_arg arguments[3] = {{.buf = {&length, sizeof length}}, {.buf = {(char *)uri, length}}};
    int status = call_with_handle(0, REMOTE_SCALARS_MAKEX(0, 0, 2, 0, 0, 1), arguments);
    *handle = arguments[2].h64;
    return status;
}

int remote_handle64_close(remote_handle64 handle)
{
    remote_arg argument = {.h64 = handle};
    return call_with_handle(handle, REMOTE_SCALARS_MAKEX(0, 1, 0, 0, 1, 0), &argument);
}

int remote_handle_open(const char *name, remote_handle *handle)
{
    printf("  open %s\n", name);
    *handle = 1;
    return 0;
}

int remote_handle_invoke(remote_handle handle, uint32_t scalars, remote_arg *arguments)
{
    return handle == 1 ? remote_handle64_invoke(0, scalars, arguments) : -1;
}

int remote_handle_close(remote_handle handle)
{
    return handle != 1;
}

/* A buffer's fd is the number of its pages, which is enough to tell the tests' buffers apart. */

void *rpcmem_alloc(int heap, uint32_t flags, int bytes)
{
    (void)heap, (void)flags;
    return malloc((size_t)bytes);
}

int rpcmem_to_fd(void *memory)
{
    return (int)(malloc_usable_size(memory) / 4096);
}

void rpcmem_free(void *memory)
{
    free(memory);
}

int remote_register_dma_handle(int fd, uint32_t bytes)
{
    fd_bytes[fd] = bytes;
    return 0;
}

int adsp_mmap_fd_getinfo(int fd, uint32_t *bytes)
{
    *bytes = fd_bytes[fd];
    return !*bytes;
}
