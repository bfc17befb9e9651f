/* The process's own address space. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Maps an inaccessible range, which takes no memory, over `where`, or anywhere if that is NULL.
 * Returns NULL if there is no room.
 */
void *reserve_range(void *where, size_t size_bytes);

/* Returns the inode of the file that `fd` is open on, or 0. */
uint64_t inode_of(int fd);

/* Tells whether `address` lies in a shared mapping of `fd`, and at which offset of its file. */
bool offset_in_file(const void *address, int fd, uint64_t *offset);

/* These copy as `memcpy` does, but return false for a bad pointer, as the driver would fail. */
bool copy_from_program(void *ours, const void *programs, size_t size_bytes);
bool copy_to_program(void *programs, const void *ours, size_t size_bytes);
