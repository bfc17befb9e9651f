/* The hardware's instruction trace, which htpsim lacks. Both return AEE_EVERSIONNOTSUPPORT. */
#ifndef HTPSIM_HAP_ETM_CONFIG_H
#define HTPSIM_HAP_ETM_CONFIG_H

#include "AEEStdErr.h"

#ifdef __cplusplus
extern "C" {
#endif

int HAP_user_etm_enable(void);
int HAP_user_etm_disable(void);

#ifdef __cplusplus
}
#endif

#endif
