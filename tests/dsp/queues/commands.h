/* The first byte of a request's message says what the DSP does with it. */
#pragma once

enum command {
    ECHO,          /* Add 1 to each byte of the buffers, and send the packet back. */
    WAKE_AND_ECHO, /* Send an early wakeup first. */
    LATE_ECHO,     /* Take 100 ms over it. */
    FORGE,         /* Respond with a buffer that is not mapped. */
    OVERRUN,       /* Store one byte past the first buffer's mapping. */
    QUIT,          /* End the thread that reads. */
    DIE,
};
