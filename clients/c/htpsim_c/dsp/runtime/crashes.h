/* Tells the device where the DSP code was when it crashed, or when it ran out of time. */
#pragma once

void crashes_listen(void);
