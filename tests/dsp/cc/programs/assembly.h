#define WAIT_FOR_SCATTER(address)                  \
    __asm__ __volatile__("vmem(%0+#0):scatter_release\n" \
                         "v0 = vmem(%0)" : : "r"(address) : "v0", "memory")

/* Nothing calls this, so its unknown instruction does no harm. */
static inline void unused(void)
{
    asm("r0 = #1" : : : "r0");
}
