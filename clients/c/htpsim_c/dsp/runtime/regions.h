/* The device's memory as this process sees it: arguments, mappings and grants of VTCM.
 *
 * The device makes and ends each region, and knows it by a number. Only this process knows its
 * address, so a request names a byte by its region and its offset.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct place {
    uint32_t region; /* 0 for the process's own memory: its heap, stacks and globals. */
    int32_t offset;  /* From the region's start. It may lie outside the region. */
    bool in_vtcm, is_argument;
};

/* The format of the fields of a request that hold a place, and their values. */
#define PLACE(name) "\"" name "\":{\"region\":%u,\"offset\":%d}"
#define AS_PLACE(place) (unsigned)(place).region, (int)(place).offset

/* Returns the region that holds an address, or else the one that the address has strayed from. */
struct place regions_locate(uintptr_t address);

/* Returns where a region starts, or NULL if the address space had no room for it. */
void *regions_address(uint32_t region);

/* Has `hook` called, on the thread that reads events, as each region starts or stops being usable.
 * Call it from a constructor.
 */
void regions_on_change(void (*hook)(uintptr_t address, size_t size_bytes, bool live, bool in_vtcm));

/* The bytes of a region that may be accessed. */
struct bounds {
    uintptr_t start, end; /* They are equal if the region has ended. */
    bool in_vtcm;
};

/* Finds the bounds of the region that `regions_locate` names. Returns false if there is none. */
bool regions_bounds(uintptr_t address, struct bounds *bounds);

/* Has the device's events map and unmap regions. */
void regions_listen(void);
