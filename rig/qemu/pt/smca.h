/* SPDX-License-Identifier: GPL-2.0 */
/* AMD's Scalable MCA. */
#ifndef I386_PT_SMCA_H
#define I386_PT_SMCA_H

void smca_add_properties(Object *machine);
/* EBX of CPUID 0x80000007 */
uint32_t smca_cpuid(CPUX86State *env);
/* These ignore the MSRs that are not theirs. */
void smca_rdmsr(CPUX86State *env, uint32_t msr, uint64_t *val);
void smca_wrmsr(CPUX86State *env, uint32_t msr, uint64_t val);

#endif
