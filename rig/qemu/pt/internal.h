/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Intel Processor Trace, after the chapter of that name in volume 3 of Intel's
 * Software Developer's Manual, whose names for bits and packets are used here.
 *
 *   branch.c, msr.c, guest.c -> flow.c -> timing.c -> packet.c -> output.c -> pmu.c
 */
#ifndef I386_PT_INTERNAL_H
#define I386_PT_INTERNAL_H

#include "cpu.h"
#include "branch.h"
#include "pt.h"
#include "silicon.h"

#define CTL_TRACE_EN        BIT_ULL(0)
#define CTL_CYC_EN          BIT_ULL(1)
#define CTL_OS              BIT_ULL(2)
#define CTL_USER            BIT_ULL(3)
#define CTL_TOPA            BIT_ULL(8)
#define CTL_MTC_EN          BIT_ULL(9)
#define CTL_TSC_EN          BIT_ULL(10)
#define CTL_DIS_RETC        BIT_ULL(11)
#define CTL_BRANCH_EN       BIT_ULL(13)
#define CTL_MTC_FREQ(c)     extract64(c, 14, 4)
#define CTL_CYC_THRESH(c)   extract64(c, 19, 4)
#define CTL_PSB_FREQ(c)     extract64(c, 24, 4)
#define CTL_ADDR_CFG(c, n)  extract64(c, 32 + 4 * (n), 4)

enum { ADDR_UNUSED, ADDR_FILTER, ADDR_STOP };

#define STATUS_FILTER_EN    BIT(0)
#define STATUS_CONTEXT_EN   BIT(1)
#define STATUS_TRIGGER_EN   BIT(2)
#define STATUS_ERROR        BIT(4)
#define STATUS_STOPPED      BIT(5)
#define BYTE_COUNT_BITS     17

/* The core runs at the rate of the TSC. */
#define CORE_BUS_RATIO      20

/* The first generation: one ToPA entry, no MTC, CYC or filters, and a fixed PSB period */
static inline bool pt_is_broadwell(CPUX86State *env)
{
    uint32_t model = (env->cpuid_version >> 12 & 0xf0) | (env->cpuid_version >> 4 & 0xf);

    return model == 0x3d || model == 0x47 || model == 0x4f || model == 0x56;
}

static inline uint32_t pt_random(CPUX86State *env, uint32_t limit)
{
    env->pt.draws = env->pt.draws ?: (uint64_t)env_cpu(env)->cpu_index << 56;
    return silicon_random(&env->pt.draws, limit);
}

/* The header bits of the packets that carry an address */
typedef enum IPPacket {
    TIP_PGD = 0x01,
    TIP = 0x0d,
    TIP_PGE = 0x11,
    FUP = 0x1d,
} IPPacket;

/* flow.c */
bool pt_flow_packet_en(PTState *pt);
bool pt_flow_watching(CPUX86State *env);
void pt_flow_psb_if_due(CPUX86State *env, uint64_t ip);
void pt_flow_end_overflow(CPUX86State *env, uint64_t ip);
void pt_flow_after_wrmsr(CPUX86State *env, uint64_t next);
void pt_flow_stop(CPUX86State *env);
void pt_flow_near(CPUX86State *env, BranchKind kind, uint64_t next,
                  uint64_t to);
void pt_flow_far(CPUX86State *env, BranchKind kind, uint64_t from);
void pt_flow_event(CPUX86State *env, uint64_t from);

/* timing.c */
uint64_t pt_time_ticks(CPUX86State *env);
void pt_time_full(CPUX86State *env);
void pt_time_poll(CPUX86State *env);

/* packet.c */
void pt_packet_start(CPUX86State *env);
void pt_packet_flush(CPUX86State *env);
void pt_packet_tnt(CPUX86State *env, bool taken);
void pt_packet_ip(CPUX86State *env, IPPacket type, uint64_t ip);
void pt_packet_tip_or_defer(CPUX86State *env, uint64_t ip);
void pt_packet_pgd_no_ip(CPUX86State *env);
void pt_packet_mode_exec(CPUX86State *env, int mode);
void pt_packet_mode_tsx(CPUX86State *env);
void pt_packet_pip(CPUX86State *env);
void pt_packet_vmcs(CPUX86State *env, uint64_t vmcs);
void pt_packet_ovf(CPUX86State *env);
void pt_packet_trace_stop(CPUX86State *env);
void pt_packet_psb(CPUX86State *env);
void pt_packet_psbend(CPUX86State *env);
void pt_packet_tsc(CPUX86State *env, uint64_t tsc);
void pt_packet_tma(CPUX86State *env, uint16_t ctc, uint16_t fast_counter);
void pt_packet_mtc(CPUX86State *env, uint8_t ctc);
void pt_packet_cbr(CPUX86State *env, uint8_t ratio);

/* output.c */
void pt_output_start(CPUX86State *env);
void pt_output_halt(CPUX86State *env, uint32_t why);
void pt_output_write(CPUX86State *env, const uint8_t *data, size_t len);
void pt_output_lose_held(CPUX86State *env);

#endif
