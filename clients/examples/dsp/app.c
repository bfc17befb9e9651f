/* Adds two ramps on the DSP, with a ReLU, and checks the result. Usage: app [FILE_FOR_THE_RESULT] */
#include <rpcmem.h>
#include <stdio.h>
#include <stdlib.h>

#include "qadd.h"

enum { COUNT = 100000, A_WEIGHT = 96, B_WEIGHT = 160, TABLE_BYTES = qadd_TABLE_ENTRIES * 2 };

static void require(int status, const char *what)
{
    if (status) {
        fprintf(stderr, "%s failed with %#x\n", what, status);
        exit(1);
    }
}

static void *allocate(int bytes)
{
    void *memory = rpcmem_alloc(RPCMEM_HEAP_ID_SYSTEM, RPCMEM_DEFAULT_FLAGS, bytes);
    require(memory ? AEE_SUCCESS : AEE_ENOMEMORY, "rpcmem_alloc");
    return memory;
}

static void save(const char *path, const uint8_t *y)
{
    FILE *file = fopen(path, "wb");
    require(!file || fwrite(y, 1, COUNT, file) != COUNT || fclose(file), path);
}

int main(int count, char **arguments)
{
    uint8_t *a = allocate(COUNT), *b = allocate(COUNT), *y = allocate(COUNT);
    for (int index = 0; index < COUNT; index++)
        a[index] = index % 251, b[index] = index % 241;
    uint16_t *table = allocate(TABLE_BYTES);
    for (int entry = 0; entry < qadd_TABLE_ENTRIES; entry++)
        table[entry] = entry < 2048 ? 0 : (entry - 2048) / 8;

    remote_handle64 qadd;
    int fd = rpcmem_to_fd(table), wrong = 0;
    uint32 tiles;
    require(qadd_open(qadd_URI CDSP_DOMAIN, &qadd), "qadd_open");
    require(fastrpc_mmap(CDSP_DOMAIN_ID, fd, table, 0, TABLE_BYTES, FASTRPC_MAP_FD_DELAYED),
            "fastrpc_mmap");
    require(qadd_use_table(qadd, fd), "qadd_use_table");
    require(qadd_run(qadd, a, COUNT, A_WEIGHT, b, COUNT, B_WEIGHT, y, COUNT, &tiles), "qadd_run");
    require(qadd_close(qadd), "qadd_close"); /* That ends the session, and with it the mapping. */

    for (int index = 0; index < COUNT; index++)
        wrong += y[index] != table[(a[index] * A_WEIGHT + b[index] * B_WEIGHT) / 16];
    printf("%d values in %u tiles, %d wrong\n", COUNT, tiles, wrong);
    if (count > 1)
        save(arguments[1], y);
    rpcmem_free(a), rpcmem_free(b), rpcmem_free(y), rpcmem_free(table);
    return wrong != 0;
}
