/* Inline assembly in its usual forms, with stand-ins for the instructions that print their calls. */
#include <hexagon_types.h>
#include <stdint.h>
#include <stdio.h>

#include "assembly.h"

void htpsim_dmstart(uint32_t a) { printf("dmstart %u\n", a); }
void htpsim_dmlink(uint32_t a, uint32_t b) { printf("dmlink %u %u\n", a, b); }
void htpsim_l2fetch(uint32_t a, uint64_t b) { printf("l2fetch %u %llx\n", a, b); }
void htpsim_pause(void) { puts("pause"); }
void htpsim_scatter_release(uint32_t a) { printf("scatter_release %u\n", a); }
void htpsim_vmem_load(uint32_t a) { printf("vmem_load %u\n", a); }
void htpsim_mxmem_activation_deep(uint32_t a, uint32_t b) { printf("activation %u %u\n", a, b); }
void htpsim_mxmem_weight(uint32_t a, uint32_t b) { printf("weight %u %u\n", a, b); }
uint32_t htpsim_dmpoll(void) { return 16; }
uint64_t htpsim_upcycle(void) { return 0x100000002; }

int main(void)
{
    asm volatile(" dmstart(%0)" : : "r"((void *)1));
    asm volatile("DMLINK( %[tail] ,%[next] ) // A comment" : : [next] "r"(3), [tail] "r"((char)2));
    asm volatile("l2fetch(%0, %1); l2fetch(%0, %2)" : : "r"(4), "r"(-1), "r"(5ull << 32));
    asm volatile("pause(#255)\n\tnop\n\tpause(#%0)" : : "i"(1));
    asm volatile("{ activation.hf = mxmem(%1, %0):deep\n weight.hf = mxmem(%2, %0) }"
                 : : "r"(6), "r"(7), "r"(8));
    WAIT_FOR_SCATTER(9);

    void *status;
    uint64_t cycles;
    int kept = 10;
    asm volatile("%0 = dmpoll\n %1 = c15:14\n dmstart(%0)" : "=r"(status), "=r"(cycles), "+r"(kept));
    printf("%p %llx %d\n", status, cycles, kept);

    int word = 20, old, new;
    asm volatile("7:\n %0 = memw_locked(%2); %1 = sub(%0, %3)\n memw_locked(%2, P2) = %1\n"
                 "if (!P2) jump:nt 7b" : "=&r"(old), "=&r"(new) : "r"(&word), "r"(3) : "p2", "memory");
    printf("%d %d %d\n", old, new, word);

    HVX_Vector v = {11};
    asm("" : "+v"(v), "+m"(kept) : : "v31", "r1:0", "p0", "memory");
    printf("%ld %d %s\n", v[0], kept, "v0");
}
