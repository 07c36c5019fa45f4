/* SPDX-License-Identifier: GPL-2.0 */
/* The debug store that comes with Intel PT: BTS, and no PEBS. */
#ifndef I386_PT_DS_H
#define I386_PT_DS_H

#define MSR_DEBUGCTL 0x1d9
#define MSR_DS_AREA  0x600

/* Read-only in IA32_MISC_ENABLE. The bit for "no BTS" stays clear. */
#define MISC_ENABLE_NO_PEBS BIT_ULL(12)

void ds_cpuid(uint32_t *ecx, uint32_t *edx);
void ds_write_debugctl(CPUX86State *env, uint64_t val);
bool ds_watching(CPUX86State *env);
void ds_branch(CPUX86State *env, uint64_t from, uint64_t to);

#endif
