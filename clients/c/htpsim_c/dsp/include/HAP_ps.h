/* Open code includes this header, and calls nothing that it declares. */
#ifndef HTPSIM_HAP_PS_H
#define HTPSIM_HAP_PS_H

#include "AEEStdDef.h"

#endif
