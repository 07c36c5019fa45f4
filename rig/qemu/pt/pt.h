/* SPDX-License-Identifier: GPL-2.0 */
/* Intel Processor Trace for TCG: what the rest of QEMU calls. */
#ifndef I386_PT_H
#define I386_PT_H

static inline bool pt_present(CPUX86State *env)
{
    return env->features[FEAT_7_0_EBX] & CPUID_7_0_EBX_INTEL_PT;
}

void pt_cpuid(CPUX86State *env, uint32_t leaf, uint32_t subleaf,
              uint32_t *eax, uint32_t *ebx, uint32_t *ecx);

/* These return false for #GP, and ignore the MSRs that are not theirs. */
bool pt_rdmsr(CPUX86State *env, uint32_t msr, uint64_t *val);
bool pt_wrmsr(CPUX86State *env, uint32_t msr, uint64_t val);

void pt_cr3_written(CPUX86State *env);
void pt_halting(CPUX86State *env);

#endif
