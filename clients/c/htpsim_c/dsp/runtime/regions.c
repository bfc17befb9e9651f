/* Each region has a window of addresses to itself, with a guard on either side of its pages.
 *
 * So an access that strays meets the guard, and not a neighbour. The window of a region that has
 * ended is kept for a while, so that a stale pointer does not lead into a newer region.
 */
#include "dsp/runtime/regions.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "dsp/runtime/access.h"
#include "dsp/runtime/channel.h"

enum {
    PAGE_BYTES = 4096,
    GUARD_BYTES = 1 << 20,
    NARROW_GUARD_BYTES = 64 << 10,
    MOST_WIDELY_GUARDED = 64, /* Further regions have narrow guards, to spare addresses. */
    LOW_ADDRESSES_START = 128 << 20,
    LOW_ADDRESSES_END = 640 << 20,
    MOST_LOW_WINDOW_BYTES = 64 << 20,
    MOST_KEPT = 512,
    MOST_KEPT_BYTES = 256 << 20,
    MOST_PREFAULTED_BYTES = 8 << 20,
    MOST_HOOKS = 4,
    EVERY_WATCH = 0xff,
    UNUSED_PAGES = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
};

struct region {
    uint32_t number;
    uintptr_t window, start;
    size_t window_bytes, size_bytes;
    bool in_vtcm, is_argument;
    _Atomic bool live;
    struct region *next; /* In `current`, `kept` or `spare`. */
};

/* Checks read this with no lock, so a `struct region` is reused, and never freed. */
static struct region *_Atomic by_page[((uint64_t)UINTPTR_MAX + 1) / PAGE_BYTES];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* For `current`. */
static struct region *current;                           /* Live or suspended, newest first. */
static struct region *kept, **kept_end = &kept;          /* Ended, oldest first. */
static struct region *spare;
static size_t current_count, kept_count, kept_bytes;
static void (*hooks[MOST_HOOKS])(uintptr_t, size_t, bool, bool);
static int hook_count;

void regions_on_change(void (*hook)(uintptr_t address, size_t size_bytes, bool live, bool in_vtcm))
{
    if (hook_count == MOST_HOOKS)
        abort();
    hooks[hook_count++] = hook;
}

struct place regions_locate(uintptr_t address)
{
    const struct region *region = by_page[address / PAGE_BYTES];
    if (!region)
        return (struct place){0};
    int32_t offset = (int32_t)(address - region->start);
    return (struct place){region->number, offset, region->in_vtcm, region->is_argument};
}

bool regions_bounds(uintptr_t address, struct bounds *bounds)
{
    const struct region *region = by_page[address / PAGE_BYTES];
    if (region) {
        uintptr_t end = region->start + (region->live ? region->size_bytes : 0);
        *bounds = (struct bounds){region->start, end, region->in_vtcm};
    }
    return region;
}

/* Returns the link of `current` that leads to a region, or else its last, which is NULL. */
static struct region **link_to(uint32_t number)
{
    struct region **link = &current;
    while (*link && (*link)->number != number)
        link = &(*link)->next;
    return link;
}

void *regions_address(uint32_t number)
{
    pthread_mutex_lock(&lock);
    const struct region *region = *link_to(number);
    void *address = region ? (void *)region->start : NULL;
    pthread_mutex_unlock(&lock);
    return address;
}

static void assign_window(const struct region *region, struct region *owner)
{
    struct region *_Atomic *pages = &by_page[region->window / PAGE_BYTES];
    for (size_t page = 0; page < region->window_bytes / PAGE_BYTES; page++)
        atomic_store_explicit(&pages[page], owner, memory_order_release);
}

static void forget_oldest(void)
{
    struct region *region = kept;
    if (!(kept = region->next))
        kept_end = &kept;
    kept_count--;
    kept_bytes -= region->window_bytes;
    shadow_unwatch(region->window, region->window_bytes, EVERY_WATCH);
    assign_window(region, NULL);
    munmap((void *)region->window, region->window_bytes);
    region->next = spare;
    spare = region;
}

/* Linux puts the heap and the stacks at the top of the address space. Far from those, an access
 * that misses even the guard faults, and does not pass as one to the process's own memory.
 */
static void *preferred_address(size_t size_bytes)
{
    static uintptr_t next = LOW_ADDRESSES_START;
    if (size_bytes > MOST_LOW_WINDOW_BYTES)
        return NULL;
    uintptr_t address = next + size_bytes <= LOW_ADDRESSES_END ? next : LOW_ADDRESSES_START;
    next = address + size_bytes;
    return (void *)address;
}

static void *new_window(size_t size_bytes)
{
    for (;;) {
        void *window = mmap(preferred_address(size_bytes), size_bytes, PROT_READ, UNUSED_PAGES, -1, 0);
        if (window != MAP_FAILED || !kept)
            return window == MAP_FAILED ? NULL : window;
        forget_oldest();
    }
}

/* Returns a region that is not live yet, or NULL if there are no addresses for it. */
static struct region *new_region(uint32_t number, size_t place_in_page, uint64_t size_bytes)
{
    size_t guard_bytes = current_count < MOST_WIDELY_GUARDED ? GUARD_BYTES : NARROW_GUARD_BYTES;
    uint64_t window_bytes = roundup(place_in_page + size_bytes, PAGE_BYTES) + 2 * guard_bytes;
    void *window = window_bytes <= SIZE_MAX ? new_window(window_bytes) : NULL;
    if (!window)
        return NULL;
    struct region *region = spare ? spare : or_die(calloc(1, sizeof *region));
    spare = region->next;
    *region = (struct region){
        .number = number,
        .window = (uintptr_t)window,
        .start = (uintptr_t)window + guard_bytes + place_in_page,
        .window_bytes = window_bytes,
        .size_bytes = size_bytes,
    };
    /* The region's own bytes are left alone, so that a large one's shadow takes no memory. */
    uintptr_t end = region->start + region->size_bytes;
    shadow_watch(region->window, region->start - region->window, WATCH_BOUNDS);
    shadow_watch(end, region->window + region->window_bytes - end, WATCH_BOUNDS);
    assign_window(region, region);
    pthread_mutex_lock(&lock);
    region->next = current;
    current = region;
    current_count++;
    pthread_mutex_unlock(&lock);
    return region;
}

/* Puts other pages under a region. */
static bool map_pages(const struct region *region, int protection, int flags, int fd, off_t offset)
{
    size_t place_in_page = region->start % PAGE_BYTES;
    return mmap((void *)(region->start - place_in_page), place_in_page + region->size_bytes,
                protection, flags | MAP_FIXED, fd, offset) != MAP_FAILED;
}

static void run_hooks(const struct region *region, bool live)
{
    for (int index = 0; index < hook_count; index++)
        hooks[index](region->start, region->size_bytes, live, region->in_vtcm);
}

static void set_live(struct region *region, bool live)
{
    region->live = live;
    run_hooks(region, live);
}

static void suspend(struct region *region)
{
    if (!region->live)
        return;
    set_live(region, false);
    shadow_watch(region->start, region->size_bytes, WATCH_BOUNDS);
    /* Another thread's access may have passed its check already, and must not fault. */
    map_pages(region, PROT_READ | PROT_WRITE, UNUSED_PAGES, -1, 0);
}

static void end(struct region *region)
{
    suspend(region);
    pthread_mutex_lock(&lock);
    *link_to(region->number) = region->next;
    current_count--;
    pthread_mutex_unlock(&lock);
    region->next = NULL;
    *kept_end = region;
    kept_end = &region->next;
    kept_count++;
    kept_bytes += region->window_bytes;
    while (kept_count > MOST_KEPT || (kept_bytes > MOST_KEPT_BYTES && kept != region))
        forget_oldest();
}

/* A vector that is only partly the region's stays watched. */
static void allow_whole_vectors(const struct region *region)
{
    uintptr_t start = roundup(region->start, HTPSIM_VECTOR_BYTES);
    uintptr_t end = (region->start + region->size_bytes) & -(uintptr_t)HTPSIM_VECTOR_BYTES;
    if (start < end)
        shadow_unwatch(start, end - start, WATCH_BOUNDS);
}

static void map_region(struct frame *event)
{
    uint32_t number = (uint32_t)json_number(event->header, "region");
    int64_t start = json_number(event->header, "start");
    uint64_t size_bytes = (uint64_t)json_number(event->header, "size");
    size_t place_in_page = (size_t)(start % PAGE_BYTES);

    struct region *region = *link_to(number);
    if (region &&
        (region->size_bytes != size_bytes || region->start % PAGE_BYTES != place_in_page)) {
        end(region);
        region = NULL;
    }
    bool resumes = region;
    if (!resumes && !(region = new_region(number, place_in_page, size_bytes)))
        return;
    region->in_vtcm = json_number(event->header, "vtcm");
    region->is_argument = json_number(event->header, "argument");

    int protection = PROT_READ | (json_number(event->header, "read_only") ? 0 : PROT_WRITE);
    /* An argument is mapped anew for each call, and a fault for each page would cost far more. */
    int prefault = region->is_argument && size_bytes <= MOST_PREFAULTED_BYTES ? MAP_POPULATE : 0;
    if (!map_pages(region, protection, MAP_SHARED | prefault, event->fd, start - place_in_page)) {
        end(region);
        return;
    }
    if (resumes)
        allow_whole_vectors(region);
    set_live(region, true);
}

static void unmap_region(struct frame *event)
{
    struct region *region = *link_to((uint32_t)json_number(event->header, "region"));
    if (region && json_number(event->header, "for_good"))
        end(region);
    else if (region)
        suspend(region);
}

/* To the hooks it is as if the region had ended and begun again, but it stays usable throughout. */
static void renew_region(struct frame *event)
{
    const struct region *region = *link_to((uint32_t)json_number(event->header, "region"));
    if (region && region->live) {
        run_hooks(region, false);
        run_hooks(region, true);
    }
}

void regions_listen(void)
{
    channel_on_event("renew_region", renew_region);
    channel_on_event("map_region", map_region);
    channel_on_event("unmap_region", unmap_region);
}
