/* The scaling of clocks and voltages. All that htpsim has of it is in HAP_power.h. */
#ifndef HTPSIM_HAP_DCVS_H
#define HTPSIM_HAP_DCVS_H

#include "HAP_power.h"

#endif
