#include "sites.h"

#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

struct search {
    uintptr_t address;
    uintptr_t offset;
    const char *binary;
};

static int look_in(struct dl_phdr_info *binary, size_t info_bytes, void *data)
{
    (void)info_bytes;
    struct search *search = data;
    uintptr_t offset = search->address - binary->dlpi_addr;
    for (int index = 0; index < binary->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &binary->dlpi_phdr[index];
        if (segment->p_type == PT_LOAD && offset - segment->p_vaddr < segment->p_memsz) {
            search->offset = offset;
            search->binary = *binary->dlpi_name ? binary->dlpi_name : "/proc/self/exe";
            return 1;
        }
    }
    return 0;
}

static char *percent_encoded(const char *path)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-";
    char *encoded = or_die(calloc(strlen(path) * strlen("%ff") + 1, 1)), *end = encoded;
    for (; *path; path++) {
        if (strchr(plain, *path))
            *end++ = *path;
        else
            end += sprintf(end, "%%%02x", (unsigned char)*path);
    }
    return encoded;
}

char *site_of(const void *return_address)
{
    /* A return address may belong to the next line, and the byte before it is the call's. */
    struct search search = {.address = (uintptr_t)return_address - 1};
    char *path = dl_iterate_phdr(look_in, &search) ? realpath(search.binary, NULL) : NULL;
    if (!path)
        return format("0x%" PRIxPTR, search.address);
    char *encoded = percent_encoded(path);
    char *site = format("%s+0x%" PRIxPTR, encoded, search.offset);
    free(encoded);
    free(path);
    return site;
}
