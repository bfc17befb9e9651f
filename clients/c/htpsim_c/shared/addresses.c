#include "addresses.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

void *reserve_range(void *where, size_t size_bytes)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (where ? MAP_FIXED : 0);
    void *range = mmap(where, size_bytes, PROT_NONE, flags, -1, 0);
    return range == MAP_FAILED ? NULL : range;
}

uint64_t inode_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

bool offset_in_file(const void *address, int fd, uint64_t *offset)
{
    uint64_t wanted = (uintptr_t)address, wanted_inode = inode_of(fd);
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    char *line = NULL, sharing;
    size_t line_bytes = 0;
    uint64_t start, end, inode;
    bool found = false;
    while (!found && getline(&line, &line_bytes, maps) > 0) {
        int fields = sscanf(line, "%" SCNx64 "-%" SCNx64 " %*3c%c %" SCNx64 " %*s %" SCNu64, &start,
                            &end, &sharing, offset, &inode);
        found = fields == 5 && start <= wanted && wanted < end;
    }
    free(line);
    fclose(maps);
    if (!found || sharing != 's' || inode != wanted_inode)
        return false;
    *offset += wanted - start;
    return true;
}

static bool copy(__typeof__(process_vm_readv) *move, char *ours, char *programs, size_t size_bytes)
{
    for (size_t done = 0; done < size_bytes;) {
        struct iovec local = {ours + done, size_bytes - done};
        struct iovec remote = {programs + done, size_bytes - done};
        ssize_t moved = move(gettid(), &local, 1, &remote, 1, 0);
        if (moved < 0 && errno != EFAULT && errno != EINVAL)
            perror("htpsim: process_vm_readv and process_vm_writev must be allowed");
        if (moved <= 0)
            return false;
        done += (size_t)moved;
    }
    return true;
}

bool copy_from_program(void *ours, const void *programs, size_t size_bytes)
{
    return copy(process_vm_readv, ours, (void *)programs, size_bytes);
}

bool copy_to_program(void *programs, const void *ours, size_t size_bytes)
{
    return copy(process_vm_writev, (void *)ours, programs, size_bytes);
}
