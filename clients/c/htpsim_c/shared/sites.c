#include "sites.h"

#include <execinfo.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

/* A stub that is not optimized is up to three frames deep. */
enum { MOST_FRAMES_SENT = 4, MOST_FRAMES = 16 };

struct search {
    uintptr_t address;
    uintptr_t offset;
    const char *binary;
    unsigned long long unloads; /* Of any library, so far. */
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
            search->unloads = binary->dlpi_subs;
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

/* Its `binary` is NULL if the address is in none. */
static struct search find_call(const void *return_address)
{
    /* A return address may belong to the next line, and the byte before it is the call's. */
    struct search search = {.address = (uintptr_t)return_address - 1};
    dl_iterate_phdr(look_in, &search);
    return search;
}

/* Returns the binary's real path, or NULL. Finding it takes a system call for each folder, so each
 * thread remembers its latest, until an unload may have given that name's address to another.
 */
static const char *path_of(struct search search)
{
    static _Thread_local struct search latest;
    static _Thread_local char path[PATH_MAX];
    if (search.binary != latest.binary || search.unloads != latest.unloads)
        latest = search.binary && realpath(search.binary, path) ? search : (struct search){0};
    return latest.binary ? path : NULL;
}

char *site_of(const void *return_address)
{
    struct search search = find_call(return_address);
    const char *path = path_of(search);
    if (!path)
        return format("0x%" PRIxPTR, search.address);
    char *encoded = percent_encoded(path);
    char *site = format("%s+0x%" PRIxPTR, encoded, search.offset);
    free(encoded);
    return site;
}

static bool is_in_stub_library(const void *return_address)
{
    const char *binary = find_call(return_address).binary;
    return binary && strstr(basename(binary), "_stub.so");
}

char *site_behind_stub(const void *return_address)
{
    void *frames[MOST_FRAMES];
    int count = backtrace(frames, MOST_FRAMES), first = 0;
    while (first < count && frames[first] != return_address)
        first++;
    while (first < count && is_in_stub_library(frames[first]))
        first++;
    if (first == count)
        return site_of(return_address);
    const char *binary = find_call(frames[first]).binary;
    char *site = site_of(frames[first]);
    for (int index = first + 1; index < count && index < first + MOST_FRAMES_SENT; index++) {
        struct search caller = find_call(frames[index]);
        if (caller.binary != binary || *site != '/')
            break;
        char *shorter = site;
        site = format("%s+0x%" PRIxPTR, shorter, caller.offset);
        free(shorter);
    }
    return site;
}
