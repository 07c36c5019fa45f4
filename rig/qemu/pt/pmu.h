/* SPDX-License-Identifier: GPL-2.0 */
/* The performance monitoring unit that comes with Intel PT. */
#ifndef I386_PT_PMU_H
#define I386_PT_PMU_H

#define PMU_STATUS_TOPA BIT_ULL(55)

void pmu_cpuid(uint32_t *eax, uint32_t *ebx, uint32_t *edx);
void pmu_rdmsr(CPUX86State *env, uint32_t msr, uint64_t *val);
void pmu_wrmsr(CPUX86State *env, uint32_t msr, uint64_t val);
bool pmu_watching(CPUX86State *env);
void pmu_count_branch(CPUX86State *env);
void pmu_interrupt(CPUX86State *env);

#endif
