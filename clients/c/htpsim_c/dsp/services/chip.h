/* What the device's profile says of the chip. */
#pragma once

struct chip {
    unsigned architecture; /* 73 for v73. */
    unsigned hvx_contexts;
    unsigned hardware_threads;
    unsigned vtcm_bytes;
};

/* Only the first call asks the device. */
const struct chip *chip(void);
