/* All that a program for qemu-hexagon needs of a C library, which would take a minute to build. */
enum { SYSTEM_READ = 63, SYSTEM_WRITE = 64, SYSTEM_EXIT = 93 };

static int system_call(int number, int first, void *second, int third)
{
    register int r6 __asm__("r6") = number, r0 __asm__("r0") = first, r2 __asm__("r2") = third;
    register void *r1 __asm__("r1") = second;
    __asm__ volatile("trap0(#1)" : "+r"(r0) : "r"(r6), "r"(r1), "r"(r2) : "memory");
    return r0;
}

/* Reads or writes all of a buffer. Returns 0 at the end of the file. */
static int transfer(int number, int fd, void *buffer, int size_bytes)
{
    for (int done = 0, moved; done < size_bytes; done += moved)
        if ((moved = system_call(number, fd, (char *)buffer + done, size_bytes - done)) <= 0)
            return 0;
    return 1;
}

int main(void);

void _start(void)
{
    system_call(SYSTEM_EXIT, main(), 0, 0);
}
