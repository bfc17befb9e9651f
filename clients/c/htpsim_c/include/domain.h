/* The table of domains that programs search for a domain's URI suffix. */
#ifndef HTPSIM_DOMAIN_H
#define HTPSIM_DOMAIN_H

#include "remote.h"

__attribute__((unused)) static domain_t supported_domains[] = {
    {ADSP_DOMAIN_ID, ADSP_DOMAIN}, {MDSP_DOMAIN_ID, MDSP_DOMAIN},   {SDSP_DOMAIN_ID, SDSP_DOMAIN},
    {CDSP_DOMAIN_ID, CDSP_DOMAIN}, {CDSP1_DOMAIN_ID, CDSP1_DOMAIN},
};

#endif
