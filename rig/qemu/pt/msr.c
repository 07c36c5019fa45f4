/* SPDX-License-Identifier: GPL-2.0 */
/* How software finds and programs the units: CPUID and the MSRs. */
#include "qemu/osdep.h"
#include "cpu.h"
#include "ds.h"
#include "internal.h"
#include "pmu.h"
#include "smca.h"

#define MSR_PLATFORM_INFO 0xce

#define CAP_PSB_CYC       BIT(1)
#define CAP_IP_FILTER     BIT(2)
#define CAP_MTC           BIT(3)
#define CAP_TOPA          BIT(0)
#define CAP_TOPA_MULTI    BIT(1)
#define CAP_SINGLE_RANGE  BIT(2)

/* Bitmaps of the values that each field of CTL takes */
#define MTC_FREQS         0x0249
#define CYC_THRESHOLDS    0x3fff
#define PSB_FREQS         0x003f

#define CTL_DEFINED (CTL_TRACE_EN | CTL_CYC_EN | CTL_OS | CTL_USER | CTL_TOPA | \
                     CTL_MTC_EN | CTL_TSC_EN | CTL_DIS_RETC | CTL_BRANCH_EN |   \
                     MAKE_64BIT_MASK(14, 4) | MAKE_64BIT_MASK(19, 4) |          \
                     MAKE_64BIT_MASK(24, 4) |                                   \
                     MAKE_64BIT_MASK(32, 4 * PT_ADDR_RANGES))
#define CTL_OF_BROADWELL (CTL_TRACE_EN | CTL_OS | CTL_USER | CTL_TOPA | \
                          CTL_TSC_EN | CTL_DIS_RETC | CTL_BRANCH_EN)
#define STATUS_WRITABLE (STATUS_ERROR | STATUS_STOPPED)
#define STATUS_DEFINED  (STATUS_FILTER_EN | STATUS_CONTEXT_EN |  \
                         STATUS_TRIGGER_EN | STATUS_WRITABLE |   \
                         MAKE_64BIT_MASK(32, BYTE_COUNT_BITS))
#define OUTPUT_LOW_BITS 0x7f
#define MSR_LAST_RANGE  (MSR_IA32_RTIT_ADDR0_A + 2 * PT_ADDR_RANGES - 1)

void pt_cpuid(CPUX86State *env, uint32_t leaf, uint32_t subleaf,
              uint32_t *eax, uint32_t *ebx, uint32_t *ecx)
{
    if (pt_is_broadwell(env)) {
        *ecx = leaf == 0x14 && subleaf == 0 ? CAP_TOPA : 0;
    } else if (leaf == 0x15) {
        /* No crystal frequency in ECX: the TSC runs at the host's rate. */
        *eax = 1;
        *ebx = silicon_tsc_per_ctc;
    } else if (subleaf == 0) {
        *eax = 1;
        *ebx = CAP_PSB_CYC | CAP_IP_FILTER | CAP_MTC;
        *ecx = CAP_TOPA | CAP_TOPA_MULTI | CAP_SINGLE_RANGE;
    } else if (subleaf == 1) {
        *eax = MTC_FREQS << 16 | PT_ADDR_RANGES;
        *ebx = PSB_FREQS << 16 | CYC_THRESHOLDS;
    }
}

static bool is_rtit(uint32_t msr)
{
    return msr == MSR_IA32_RTIT_OUTPUT_BASE ||
           msr == MSR_IA32_RTIT_OUTPUT_MASK ||
           (msr >= MSR_IA32_RTIT_CTL && msr <= MSR_IA32_RTIT_CR3_MATCH) ||
           (msr >= MSR_IA32_RTIT_ADDR0_A && msr <= MSR_IA32_RTIT_ADDR3_B);
}

static uint64_t *range_msr(PTState *pt, uint32_t msr)
{
    return &pt->range[(msr - MSR_IA32_RTIT_ADDR0_A) / 2][msr % 2];
}

bool pt_rdmsr(CPUX86State *env, uint32_t msr, uint64_t *val)
{
    PTState *pt = &env->pt;

    smca_rdmsr(env, msr, val);
    if (!pt_present(env)) {
        return true;
    }
    switch (msr) {
    case MSR_PLATFORM_INFO:
        *val = CORE_BUS_RATIO << 8;
        break;
    case MSR_DEBUGCTL:
        *val = env->ds.debugctl;
        break;
    case MSR_DS_AREA:
        *val = env->ds.area;
        break;
    case MSR_IA32_RTIT_CTL:
        *val = pt->ctl;
        break;
    case MSR_IA32_RTIT_STATUS:
        *val = (uint64_t)pt->bytes_since_psb << 32 | pt->status;
        break;
    case MSR_IA32_RTIT_OUTPUT_BASE:
        *val = pt->output_base;
        break;
    case MSR_IA32_RTIT_OUTPUT_MASK:
        *val = (uint64_t)pt->output_offset << 32 | pt->output_mask |
               OUTPUT_LOW_BITS;
        break;
    case MSR_IA32_RTIT_ADDR0_A ... MSR_LAST_RANGE:
        *val = *range_msr(pt, msr);
        break;
    default:
        pmu_rdmsr(env, msr, val);
        return !is_rtit(msr);
    }
    return true;
}

static bool ctl_valid(uint64_t ctl)
{
    for (int i = 0; i < PT_ADDR_RANGES; i++) {
        if (CTL_ADDR_CFG(ctl, i) > ADDR_STOP) {
            return false;
        }
    }
    return !(ctl & ~CTL_DEFINED) && MTC_FREQS & BIT(CTL_MTC_FREQ(ctl)) &&
           CYC_THRESHOLDS & BIT(CTL_CYC_THRESH(ctl)) &&
           PSB_FREQS & BIT(CTL_PSB_FREQ(ctl));
}

static bool write_ctl(CPUX86State *env, uint64_t val)
{
    PTState *pt = &env->pt;

    if (!ctl_valid(val) || (pt_is_broadwell(env) && val & ~CTL_OF_BROADWELL)) {
        return false;
    }
    if (!(pt->ctl & CTL_TRACE_EN)) {
        pt->starting = val & CTL_TRACE_EN;
        pt->output_mask |= OUTPUT_LOW_BITS;
    } else if (!(val & CTL_TRACE_EN)) {
        pt_flow_stop(env);
    } else if (val != pt->ctl) {
        return false;
    }
    pt->ctl = val;
    return true;
}

static bool is_canonical(CPUX86State *env, uint64_t addr)
{
    int linear_bits = env->features[FEAT_7_0_ECX] & CPUID_7_0_ECX_LA57 ? 57 : 48;

    return addr == sextract64(addr, 0, linear_bits);
}

static bool write_while_stopped(CPUX86State *env, uint32_t msr, uint64_t val)
{
    PTState *pt = &env->pt;

    switch (msr) {
    case MSR_IA32_RTIT_STATUS:
        if (val & ~STATUS_DEFINED) {
            return false;
        }
        pt->status = val & STATUS_WRITABLE;
        pt->bytes_since_psb = val >> 32;
        return true;
    case MSR_IA32_RTIT_OUTPUT_BASE:
        if (val & OUTPUT_LOW_BITS || val >> env_archcpu(env)->phys_bits) {
            return false;
        }
        pt->output_base = val;
        return true;
    case MSR_IA32_RTIT_OUTPUT_MASK:
        pt->output_mask = val;
        pt->output_offset = val >> 32;
        return true;
    case MSR_IA32_RTIT_ADDR0_A ... MSR_LAST_RANGE:
        if (!is_canonical(env, val)) {
            return false;
        }
        *range_msr(pt, msr) = val;
        return true;
    default:
        return false;
    }
}

bool pt_wrmsr(CPUX86State *env, uint32_t msr, uint64_t val)
{
    smca_wrmsr(env, msr, val);
    if (!pt_present(env)) {
        return true;
    }
    if (msr == MSR_DEBUGCTL) {
        ds_write_debugctl(env, val);
        return true;
    }
    if (msr == MSR_DS_AREA) {
        if (!is_canonical(env, val)) {
            return false;
        }
        env->ds.area = val;
        return true;
    }
    if (!is_rtit(msr)) {
        pmu_wrmsr(env, msr, val);
        return true;
    }
    if (msr == MSR_IA32_RTIT_CTL) {
        return write_ctl(env, val);
    }
    return !(env->pt.ctl & CTL_TRACE_EN) && write_while_stopped(env, msr, val);
}
