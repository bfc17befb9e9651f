/* Votes for power and clocks. They change no speed, but HMX works only while it has a vote. */

#include <HAP_power.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "dsp/services/hmx_lock.h"
#include "dsp/services/timers.h"
#include "shared/text.h"

struct voter {
    struct voter *next;
    void *client;
    bool wants_hmx, wants_fixed_clocks;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Of the list and its voters' fields. */
static struct voter *voters;
static atomic_bool hmx_powered, clocks_fixed;

bool hmx_is_powered(void)
{
    return hmx_powered;
}

/* Returns the link that points to a client's votes, or to NULL if it has none. */
static struct voter **link_to(void *client)
{
    struct voter **link = &voters;
    while (*link && (*link)->client != client)
        link = &(*link)->next;
    return link;
}

static void count_votes(void)
{
    bool hmx = false, fixed = false;
    for (struct voter *voter = voters; voter; voter = voter->next) {
        hmx |= voter->wants_hmx;
        fixed |= voter->wants_fixed_clocks;
    }
    hmx_powered = hmx;
    clocks_fixed = fixed;
}

static int cast_vote(struct voter *voter, const HAP_power_request_t *request)
{
    switch (request->type) {
    case HAP_power_set_HMX:
        voter->wants_hmx = request->hmx.power_up;
        return AEE_SUCCESS;
    case HAP_power_set_HMX_v2:
        if (request->hmx_v2.set_power)
            voter->wants_hmx = request->hmx_v2.power_up;
        return AEE_SUCCESS;
    case HAP_power_set_DCVS_v2:
        voter->wants_fixed_clocks = !request->dcvs_v2.dcvs_enable;
        return AEE_SUCCESS;
    case HAP_power_set_DCVS_v3:
        if (request->dcvs_v3.set_dcvs_enable)
            voter->wants_fixed_clocks = !request->dcvs_v3.dcvs_enable;
        return AEE_SUCCESS;
    case HAP_power_set_mips_bw:
    case HAP_power_set_HVX:
    case HAP_power_set_apptype:
        return AEE_SUCCESS;
    }
    return AEE_EBADPARM;
}

int HAP_power_set(void *client, HAP_power_request_t *request)
{
    if (!request)
        return AEE_EBADPARM;
    pthread_mutex_lock(&lock);
    struct voter **link = link_to(client);
    if (!*link) {
        *link = or_die(malloc(sizeof **link));
        **link = (struct voter){.client = client};
    }
    int status = cast_vote(*link, request);
    count_votes();
    pthread_mutex_unlock(&lock);
    return status;
}

int HAP_power_destroy(void *client)
{
    pthread_mutex_lock(&lock);
    struct voter **link = link_to(client), *voter = *link;
    if (voter)
        *link = voter->next;
    free(voter);
    count_votes();
    pthread_mutex_unlock(&lock);
    return AEE_SUCCESS;
}

/* What htpsim has no figure for is refused, as an unsigned session on SM8475 refused all of it. */
int HAP_power_get(void *client, HAP_power_response_t *response)
{
    (void)client;
    if (!response)
        return AEE_EBADPARM;
    if (response->type == HAP_power_get_clk_Freq)
        response->clkFreqHz = CORE_CLOCK_MHZ * 1000000u;
    else if (response->type == HAP_power_get_dcvsEnabled)
        response->dcvsEnabled = !clocks_fixed;
    else
        return AEE_EUNSUPPORTED;
    return AEE_SUCCESS;
}

void *HAP_utils_create_context(void)
{
    return malloc(1);
}

void HAP_utils_destroy_context(void *client)
{
    HAP_power_destroy(client);
    free(client);
}

int HAP_power_set_dcvs_v3_init(HAP_power_request_t *request)
{
    if (!request)
        return AEE_EBADPARM;
    *request = (HAP_power_request_t){.type = HAP_power_set_DCVS_v3,
                                     .dcvs_v3 = {.set_dcvs_enable = TRUE, .dcvs_enable = TRUE}};
    return AEE_SUCCESS;
}

int HAP_set_dcvs_v3_protected_bus_corners(HAP_power_request_t *request, unsigned char enable)
{
    (void)enable;
    return request && request->type == HAP_power_set_DCVS_v3 ? AEE_SUCCESS : AEE_EBADPARM;
}
