/* The performance monitor. htpsim keeps its settings, and counts no event. */
#ifndef HTPSIM_QURT_PMU_H
#define HTPSIM_QURT_PMU_H

#ifdef __cplusplus
extern "C" {
#endif

/* The registers. Their numbers are assumed. */
enum {
    QURT_PMUCNT0,
    QURT_PMUCNT1,
    QURT_PMUCNT2,
    QURT_PMUCNT3,
    QURT_PMUCNT4,
    QURT_PMUCNT5,
    QURT_PMUCNT6,
    QURT_PMUCNT7,
    QURT_PMUCFG,
    QURT_PMUEVTCFG,
    QURT_PMUEVTCFG1,
};

void qurt_pmu_enable(int enable);
void qurt_pmu_set(int number, unsigned int value);
unsigned int qurt_pmu_get(int number);

#ifdef __cplusplus
}
#endif

#endif
