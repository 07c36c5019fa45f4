/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Architectural performance monitoring, version 2, with counters that stand
 * still. The trace unit interrupts through it, and Linux listens only if it
 * finds this version, a fixed counter, and counters that keep what is written.
 */
#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "cpu.h"
#include "hw/i386/apic.h"
#include "pmu.h"

#define VERSION        2
#define GP_COUNTERS    2
#define FIXED_COUNTERS 1
#define COUNTER_BITS   48
#define ARCH_EVENTS    7

void pmu_cpuid(uint32_t *eax, uint32_t *ebx, uint32_t *edx)
{
    *eax = ARCH_EVENTS << 24 | COUNTER_BITS << 16 | GP_COUNTERS << 8 | VERSION;
    *ebx = MAKE_64BIT_MASK(0, ARCH_EVENTS); /* a set bit: not available */
    *edx = COUNTER_BITS << 5 | FIXED_COUNTERS;
}

static uint64_t *pmu_register(CPUX86State *env, uint32_t msr)
{
    switch (msr) {
    case MSR_P6_PERFCTR0 ... MSR_P6_PERFCTR0 + GP_COUNTERS - 1:
        return &env->msr_gp_counters[msr - MSR_P6_PERFCTR0];
    case MSR_P6_EVNTSEL0 ... MSR_P6_EVNTSEL0 + GP_COUNTERS - 1:
        return &env->msr_gp_evtsel[msr - MSR_P6_EVNTSEL0];
    case MSR_CORE_PERF_FIXED_CTR0:
        return &env->msr_fixed_counters[0];
    case MSR_CORE_PERF_FIXED_CTR_CTRL:
        return &env->msr_fixed_ctr_ctrl;
    case MSR_CORE_PERF_GLOBAL_CTRL:
        return &env->msr_global_ctrl;
    case MSR_CORE_PERF_GLOBAL_STATUS:
        return &env->msr_global_status;
    default:
        return NULL;
    }
}

void pmu_rdmsr(CPUX86State *env, uint32_t msr, uint64_t *val)
{
    uint64_t *reg = pmu_register(env, msr);

    if (reg) {
        *val = *reg;
    }
}

void pmu_wrmsr(CPUX86State *env, uint32_t msr, uint64_t val)
{
    uint64_t *reg = pmu_register(env, msr);

    switch (msr) {
    case MSR_CORE_PERF_GLOBAL_OVF_CTRL:
        env->msr_global_status &= ~val;
        return;
    case MSR_CORE_PERF_GLOBAL_STATUS:
        return;
    case MSR_P6_PERFCTR0 ... MSR_P6_PERFCTR0 + GP_COUNTERS - 1:
        val = extract64((int32_t)val, 0, COUNTER_BITS);
        break;
    case MSR_CORE_PERF_FIXED_CTR0:
        val = extract64(val, 0, COUNTER_BITS);
        break;
    }
    if (reg) {
        *reg = val;
    }
}

void pmu_interrupt(CPUX86State *env, uint64_t status)
{
    DeviceState *apic = env_archcpu(env)->apic_state;
    bool locked = qemu_mutex_iothread_locked();

    env->msr_global_status |= status;
    if (!apic) {
        return;
    }
    if (!locked) {
        qemu_mutex_lock_iothread();
    }
    apic_deliver_pmi(apic);
    if (!locked) {
        qemu_mutex_unlock_iothread();
    }
}
