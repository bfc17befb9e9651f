/* The process's own address space. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An inaccessible range, which takes no memory: in place of what is at `where`, or anywhere if
 * that is NULL. Gives NULL if there is no room.
 */
void *reserve_range(void *where, size_t size_bytes);

/* The inode of the file that `fd` is open on, or 0. */
uint64_t inode_of(int fd);

/* Whether `address` lies in a shared mapping of `fd`, and at which offset of its file. */
bool offset_in_file(const void *address, int fd, uint64_t *offset);

/* As `memcpy`, but a bad pointer of the program's gives false, as it would from the driver. */
bool copy_from_program(void *ours, const void *programs, size_t size_bytes);
bool copy_to_program(void *programs, const void *ours, size_t size_bytes);
