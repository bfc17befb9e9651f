/* Variants of add.c, each with a mistake that a device lets pass or does not explain.
 *
 *     cc -g mistakes.c $(htpsim flags) -o mistakes && htpsim run -- ./mistakes double_free
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "remote.h"
#include "rpcmem.h"

enum { BYTES = 4096, HEAP = RPCMEM_HEAP_ID_SYSTEM, FLAGS = RPCMEM_DEFAULT_FLAGS };

static void heap_argument(remote_handle64 add)
{
    float *x = calloc(1, BYTES), *sum = rpcmem_alloc(HEAP, FLAGS, BYTES);
    remote_arg arguments[] = {{.buf = {x, BYTES}}, {.buf = {sum, BYTES}}, {.buf = {sum, BYTES}}};
    remote_handle64_invoke(add, REMOTE_SCALARS_MAKE(0, 2, 1), arguments); /* hidden-copy */
    rpcmem_free(sum);
    free(x);
}

static void leak(remote_handle64 add)
{
    (void)add;
    rpcmem_alloc(HEAP, FLAGS, BYTES); /* leak */
}

static void double_free(remote_handle64 add)
{
    (void)add;
    float *x = rpcmem_alloc(HEAP, FLAGS, BYTES);
    rpcmem_free(x);
    rpcmem_free(x); /* double-free */
}

static void interior_free(remote_handle64 add)
{
    (void)add;
    float *x = rpcmem_alloc(HEAP, FLAGS, BYTES);
    rpcmem_free(x + 16); /* bad-free */
    rpcmem_free(x);
}

static void free_while_mapped(remote_handle64 add)
{
    (void)add;
    float *x = rpcmem_alloc(HEAP, FLAGS, BYTES);
    fastrpc_mmap(CDSP_DOMAIN_ID, rpcmem_to_fd(x), x, 0, BYTES, FASTRPC_MAP_FD);
    rpcmem_free(x); /* free-while-in-use */
}

static void forked_child(remote_handle64 add)
{
    if (fork() == 0) {
        remote_handle64_close(add); /* wrong-process */
        _exit(0);
    }
    wait(NULL);
}

static const struct {
    const char *name;
    void (*make)(remote_handle64 add);
} mistakes[] = {
    {"heap_argument", heap_argument},         {"leak", leak},
    {"double_free", double_free},             {"interior_free", interior_free},
    {"free_while_mapped", free_while_mapped}, {"forked_child", forked_child},
};

int main(int argc, char **argv)
{
    for (size_t index = 0; index < sizeof mistakes / sizeof *mistakes; index++) {
        if (argc == 2 && strcmp(argv[1], mistakes[index].name) == 0) {
            remote_handle64 add;
            if (remote_handle64_open("file:///libadd_skel.so?" CDSP_DOMAIN, &add) != 0)
                return 1;
            mistakes[index].make(add);
            return remote_handle64_close(add);
        }
    }
    fputs("name one of the mistakes, such as double_free\n", stderr);
    return 2;
}
