/* Votes for power and clocks. The names are those that open code uses. Every value is assumed. */
#ifndef HTPSIM_HAP_POWER_H
#define HTPSIM_HAP_POWER_H

#include <string.h>

#include "AEEStdDef.h"
#include "AEEStdErr.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    HAP_DCVS_VCORNER_DISABLE,
    HAP_DCVS_VCORNER_SVS2,
    HAP_DCVS_VCORNER_SVS,
    HAP_DCVS_VCORNER_SVS_PLUS,
    HAP_DCVS_VCORNER_SVSPLUS = HAP_DCVS_VCORNER_SVS_PLUS,
    HAP_DCVS_VCORNER_NOM,
    HAP_DCVS_VCORNER_NOM_PLUS,
    HAP_DCVS_VCORNER_NOMPLUS = HAP_DCVS_VCORNER_NOM_PLUS,
    HAP_DCVS_VCORNER_TURBO,
    HAP_DCVS_VCORNER_TURBO_PLUS,
    HAP_DCVS_VCORNER_TURBO_L2,
    HAP_DCVS_VCORNER_TURBO_L3,
    HAP_DCVS_VCORNER_MAX,
} HAP_dcvs_voltage_corner_t;

typedef enum {
    HAP_DCVS_EXP_VCORNER_DISABLE,
    HAP_DCVS_EXP_VCORNER_MIN_SVS,
    HAP_DCVS_EXP_VCORNER_SVS,
    HAP_DCVS_EXP_VCORNER_SVS_L2,
    HAP_DCVS_EXP_VCORNER_NOM,
    HAP_DCVS_EXP_VCORNER_NOM_L1,
    HAP_DCVS_EXP_VCORNER_TUR_L2,
    HAP_DCVS_EXP_VCORNER_MAX,
} HAP_dcvs_exp_vcorner_t;

typedef enum {
    HAP_DCVS_V2_ADJUST_UP_DOWN,
    HAP_DCVS_V2_ADJUST_ONLY_UP,
    HAP_DCVS_V2_POWER_SAVER_MODE,
    HAP_DCVS_V2_PERFORMANCE_MODE,
} HAP_power_dcvs_v2_payload_option;

typedef enum { HAP_CLK_PERF_HIGH, HAP_CLK_PERF_LOW } HAP_clk_perf_mode_t;

typedef enum {
    HAP_POWER_UNKNOWN_CLIENT_CLASS,
    HAP_POWER_COMPUTE_CLIENT_CLASS,
} HAP_power_app_type_payload;

typedef struct {
    HAP_dcvs_voltage_corner_t target_corner, min_corner, max_corner;
} HAP_dcvs_params_t;

typedef enum {
    HAP_power_set_mips_bw = 1,
    HAP_power_set_HVX,
    HAP_power_set_apptype,
    HAP_power_set_DCVS_v2,
    HAP_power_set_DCVS_v3,
    HAP_power_set_HMX,
    HAP_power_set_HMX_v2,
} HAP_Power_request_type;

typedef struct {
    HAP_Power_request_type type;
    union {
        struct {
            boolean set_mips, set_bus_bw, set_latency;
            unsigned int mipsPerThread, mipsTotal;
            uint64 bwBytePerSec;
            unsigned short busbwUsagePercentage;
            int latency;
        } mips_bw;
        struct {
            boolean power_up;
        } hvx, hmx;
        HAP_power_app_type_payload apptype;
        struct {
            boolean dcvs_enable, set_latency, set_dcvs_params;
            HAP_power_dcvs_v2_payload_option dcvs_option;
            uint32 latency;
            HAP_dcvs_params_t dcvs_params;
        } dcvs_v2;
        struct {
            boolean set_dcvs_enable, dcvs_enable, set_latency, set_core_params, set_bus_params;
            boolean set_sleep_disable;
            unsigned char sleep_disable;
            HAP_power_dcvs_v2_payload_option dcvs_option;
            uint32 latency;
            HAP_dcvs_params_t core_params, bus_params;
        } dcvs_v3;
        struct {
            boolean set_power, power_up, set_clock;
            HAP_dcvs_exp_vcorner_t target_corner, min_corner, max_corner;
            HAP_clk_perf_mode_t perf_mode;
        } hmx_v2;
    };
} HAP_power_request_t;

typedef enum {
    HAP_power_get_max_mips = 1,
    HAP_power_get_max_bus_bw,
    HAP_power_get_clk_Freq,
    HAP_power_get_dma_core_clk_Freq,
    HAP_power_get_dcvsEnabled,
} HAP_Power_response_type;

typedef struct {
    HAP_Power_response_type type;
    union {
        unsigned int max_mips;
        uint64 max_bus_bw;
        unsigned int clkFreqHz;
        boolean dcvsEnabled;
    };
} HAP_power_response_t;

/* A client is any pointer, NULL included, that tells one voter from another. */
void *HAP_utils_create_context(void);
void HAP_utils_destroy_context(void *client);

int HAP_power_set(void *client, HAP_power_request_t *request);
int HAP_power_get(void *client, HAP_power_response_t *response);
int HAP_power_destroy(void *client); /* Withdraws the client's votes. */
#define HAP_power_destroy_client HAP_power_destroy

/* Makes a request that undoes a client's DCVS vote. That is assumed from how open code uses it. */
int HAP_power_set_dcvs_v3_init(HAP_power_request_t *request);

int HAP_set_dcvs_v3_protected_bus_corners(HAP_power_request_t *request, unsigned char enable);

#ifdef __cplusplus
}
#endif

#endif
