/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Architectural performance monitoring, version 2. The trace unit interrupts
 * through it, and Linux listens only if it finds this version and a fixed
 * counter, which here stands still. The general counters count near branches,
 * so that a guest has an event to take samples of the trace with.
 */
#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "cpu.h"
#include "exec/exec-all.h"
#include "exec/helper-proto.h"
#include "hw/i386/apic.h"
#include "tcg/helper-tcg.h"
#include "pmu.h"

#define VERSION        2
#define GP_COUNTERS    2
#define FIXED_COUNTERS 1
#define COUNTER_BITS   48
#define ARCH_EVENTS    7
#define RDPMC_FIXED    BIT(30)

/* Their bits in CPUID. No branch is ever mispredicted. */
#define HAS_CYCLES        BIT(0)
#define HAS_BRANCHES      BIT(5)
#define HAS_BRANCH_MISSES BIT(6)

#define EVTSEL_EVENT(s) ((s) & 0xffff)
#define EVTSEL_USR      BIT(16)
#define EVTSEL_OS       BIT(17)
#define EVTSEL_INT      BIT(20)
#define EVTSEL_EN       BIT(22)
#define EVENT_CYCLES    0x003c
#define EVENT_BRANCHES  0x00c4

/* TCG has no cycles. These are nominal, and pass only while code runs. */
#define CYCLES_PER_BRANCH 8

void pmu_cpuid(uint32_t *eax, uint32_t *ebx, uint32_t *edx)
{
    *eax = ARCH_EVENTS << 24 | COUNTER_BITS << 16 | GP_COUNTERS << 8 | VERSION;
    /* A set bit means that the event is missing. */
    *ebx = MAKE_64BIT_MASK(0, ARCH_EVENTS) &
           ~(HAS_CYCLES | HAS_BRANCHES | HAS_BRANCH_MISSES);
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

void pmu_interrupt(CPUX86State *env)
{
    DeviceState *apic = env_archcpu(env)->apic_state;
    bool locked = qemu_mutex_iothread_locked();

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

/* What a branch adds to counter @i at the current privilege level */
static unsigned increment(CPUX86State *env, int i)
{
    uint64_t select = env->msr_gp_evtsel[i];
    uint64_t level = env->hflags & HF_CPL_MASK ? EVTSEL_USR : EVTSEL_OS;

    if (!(select & EVTSEL_EN && select & level &&
          env->msr_global_ctrl & BIT(i))) {
        return 0;
    }
    return EVTSEL_EVENT(select) == EVENT_CYCLES ? CYCLES_PER_BRANCH :
           EVTSEL_EVENT(select) == EVENT_BRANCHES;
}

bool pmu_watching(CPUX86State *env)
{
    for (int i = 0; i < GP_COUNTERS; i++) {
        if (increment(env, i)) {
            return true;
        }
    }
    return false;
}

void pmu_count_branch(CPUX86State *env)
{
    for (int i = 0; i < GP_COUNTERS; i++) {
        uint64_t sum = env->msr_gp_counters[i] + increment(env, i);

        env->msr_gp_counters[i] = extract64(sum, 0, COUNTER_BITS);
        if (sum >> COUNTER_BITS) {
            env->msr_global_status |= BIT(i);
            if (env->msr_gp_evtsel[i] & EVTSEL_INT) {
                pmu_interrupt(env);
            }
        }
    }
}

void helper_pmu_rdpmc(CPUX86State *env)
{
    uint32_t index = env->regs[R_ECX];
    uint64_t val;

    if (env->hflags & HF_CPL_MASK && !(env->cr[4] & CR4_PCE_MASK)) {
        raise_exception_ra(env, EXCP0D_GPF, GETPC());
    }
    cpu_svm_check_intercept_param(env, SVM_EXIT_RDPMC, 0, GETPC());

    if (index < GP_COUNTERS) {
        val = env->msr_gp_counters[index];
    } else if (index == RDPMC_FIXED) {
        val = env->msr_fixed_counters[0];
    } else {
        raise_exception_ra(env, EXCP0D_GPF, GETPC());
    }
    env->regs[R_EAX] = (uint32_t)val;
    env->regs[R_EDX] = val >> 32;
}
