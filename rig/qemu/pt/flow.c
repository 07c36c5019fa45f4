/* SPDX-License-Identifier: GPL-2.0 */
/* Which packets each change of control flow produces. */
#include "qemu/osdep.h"
#include "qemu/units.h"
#include "internal.h"

#define STATUS_ENABLES (STATUS_TRIGGER_EN | STATUS_CONTEXT_EN | STATUS_FILTER_EN)
#define BRANCHES_PER_POLL 32
#define BRANCHES_PER_OVERFLOW 30000
#define WRMSR_SIZE 2
#define OVERFLOW_MAX 2000
#define BROADWELL_PSB_PERIOD (4 * KiB)

/* The payload of MODE.Exec */
enum { MODE_UNSENT = -1, MODE_16, MODE_64, MODE_32 };

static bool status_has(PTState *pt, uint32_t bits)
{
    return (pt->status & bits) == bits;
}

static void status_set(PTState *pt, uint32_t bit, bool on)
{
    pt->status = on ? pt->status | bit : pt->status & ~bit;
}

bool pt_flow_packet_en(PTState *pt)
{
    return status_has(pt, STATUS_ENABLES) && pt->ctl & CTL_BRANCH_EN;
}

/* Whether @ip is in a range of type @cfg; @otherwise if there is none. */
static bool in_range(PTState *pt, int cfg, uint64_t ip, bool otherwise)
{
    for (int i = 0; i < PT_ADDR_RANGES; i++) {
        if (CTL_ADDR_CFG(pt->ctl, i) == cfg) {
            if (pt->range[i][0] <= ip && ip <= pt->range[i][1]) {
                return true;
            }
            otherwise = false;
        }
    }
    return otherwise;
}

static void update_context(CPUX86State *env)
{
    PTState *pt = &env->pt;
    uint64_t level = env->hflags & HF_CPL_MASK ? CTL_USER : CTL_OS;
    bool on = pt->ctl & CTL_TRACE_EN && pt->ctl & level &&
              !(env->hflags & HF_SMM_MASK);

    status_set(pt, STATUS_CONTEXT_EN, on);
}

bool pt_flow_watching(CPUX86State *env)
{
    return status_has(&env->pt, STATUS_TRIGGER_EN | STATUS_CONTEXT_EN) &&
           env->pt.ctl & CTL_BRANCH_EN;
}

static void send_mode(CPUX86State *env)
{
    int mode = env->hflags & HF_CS64_MASK ? MODE_64 :
               env->hflags & HF_CS32_MASK ? MODE_32 : MODE_16;

    if (mode != env->pt.exec_mode) {
        env->pt.exec_mode = mode;
        pt_packet_mode_exec(env, mode);
    }
}

/*
 * A return is compressed to one bit if the decoder has seen its call. Decoders
 * differ in what they keep after anything irregular, so we then forget every
 * call: that only makes some returns longer.
 */
static void forget_calls(PTState *pt)
{
    pt->call_count = 0;
}

static void push_call(PTState *pt, uint64_t next)
{
    pt->calls[++pt->call_top % PT_CALL_DEPTH] = next;
    pt->call_count = MIN(pt->call_count + 1, PT_CALL_DEPTH);
}

static bool pop_call(PTState *pt, uint64_t to)
{
    if (!pt->call_count || pt->calls[pt->call_top % PT_CALL_DEPTH] != to) {
        forget_calls(pt);
        return false;
    }
    pt->call_top--;
    pt->call_count--;
    return !(pt->ctl & CTL_DIS_RETC);
}

/* PSB+: all that a decoder needs to start at @ip, which it has if packets are @on. */
static void send_psb(CPUX86State *env, uint64_t ip, bool on)
{
    PTState *pt = &env->pt;

    forget_calls(pt);
    pt->exec_mode = MODE_UNSENT;
    pt_packet_psb(env);
    if (on) {
        if (silicon_has(TRAIT_TSX)) {
            pt_packet_mode_tsx(env);
        }
        send_mode(env);
        pt_packet_ip(env, FUP, ip);
    }
    if (pt->ctl & CTL_OS && pt->status & STATUS_CONTEXT_EN) {
        pt_packet_pip(env);
    }
    if (pt->vmcs) {
        pt_packet_vmcs(env, pt->vmcs);
    }
    pt_time_full(env);
    pt_packet_cbr(env, CORE_BUS_RATIO);
    pt_packet_psbend(env);
}

void pt_flow_psb_if_due(CPUX86State *env, uint64_t ip)
{
    PTState *pt = &env->pt;
    uint32_t period = pt_is_broadwell(env) ? BROADWELL_PSB_PERIOD
                                           : 2 * KiB << CTL_PSB_FREQ(pt->ctl);

    if (pt->bytes_since_psb >= period && !pt->overflow) {
        send_psb(env, ip, pt_flow_packet_en(pt));
    }
}

/* The next instruction is at @ip. An overflow lasts only through near branches. */
void pt_flow_end_overflow(CPUX86State *env, uint64_t ip)
{
    PTState *pt = &env->pt;

    if (pt->overflow) {
        pt->overflow = 0;
        forget_calls(pt);
        pt_packet_ovf(env);
        pt_packet_ip(env, FUP, ip);
    }
}

static void maybe_overflow(CPUX86State *env, uint64_t to)
{
    PTState *pt = &env->pt;

    if (pt->overflow == 1) {
        pt_flow_end_overflow(env, to);
    } else if (pt->overflow) {
        pt->overflow--;
    } else if (silicon_has(TRAIT_OVERFLOW) && !(pt->ctl >> 32) &&
               !pt_random(env, BRANCHES_PER_OVERFLOW)) {
        pt->overflow = 1 + pt_random(env, OVERFLOW_MAX);
    }
}

/*
 * Apply the address ranges to the target of a taken branch, and report if that
 * or a change of context turns packets on or off. @was_on is PacketEn before
 * the branch. Returns true if they stay on: the caller then reports the branch.
 */
static bool arrive(CPUX86State *env, bool was_on, uint64_t to)
{
    PTState *pt = &env->pt;
    bool context = pt->status & STATUS_CONTEXT_EN;
    bool stop = context && in_range(pt, ADDR_STOP, to, false);
    bool inside = !stop && in_range(pt, ADDR_FILTER, to, true), on;

    if (inside && !(pt->status & STATUS_FILTER_EN)) {
        pt_time_poll(env);
    }
    status_set(pt, STATUS_FILTER_EN, inside);
    on = pt_flow_packet_en(pt);

    if (on && !was_on) {
        send_mode(env);
        pt_packet_ip(env, TIP_PGE, to);
    } else if (was_on && !on && context) {
        forget_calls(pt);
        pt_packet_ip(env, TIP_PGD, to);
    } else if (was_on && !on) {
        pt_packet_pgd_no_ip(env);
    }
    if (stop) {
        pt_packet_trace_stop(env);
        pt_output_halt(env, STATUS_STOPPED);
    }
    return was_on && on;
}

static void send_taken(CPUX86State *env, BranchKind kind, uint64_t next,
                       uint64_t to)
{
    PTState *pt = &env->pt;

    switch (kind) {
    case BRANCH_JUMP:
        break;
    case BRANCH_TAKEN:
        pt_packet_tnt(env, true);
        break;
    case BRANCH_CALL:
        /* A call to the next instruction only reads the instruction pointer. */
        if (to != next) {
            push_call(pt, next);
        }
        break;
    case BRANCH_INDIRECT_CALL:
        push_call(pt, next);
        /* fall through */
    case BRANCH_INDIRECT_JUMP:
        pt_packet_tip_or_defer(env, to);
        break;
    case BRANCH_RETURN:
        if (pop_call(pt, to)) {
            pt_packet_tnt(env, true);
        } else {
            pt_packet_ip(env, TIP, to);
        }
        break;
    default:
        g_assert_not_reached();
    }
}

void pt_flow_near(CPUX86State *env, BranchKind kind, uint64_t next, uint64_t to)
{
    PTState *pt = &env->pt;
    bool was_on = pt_flow_packet_en(pt);

    if (!pt_flow_watching(env)) {
        return;
    }
    if (was_on && ++pt->branches % BRANCHES_PER_POLL == 0) {
        pt_time_poll(env);
    }
    if (kind == BRANCH_NOT_TAKEN) {
        if (was_on) {
            pt_packet_tnt(env, false);
        }
    } else if (arrive(env, was_on, to)) {
        send_taken(env, kind, next, to);
    }
    pt_flow_psb_if_due(env, to);
    if (was_on) {
        maybe_overflow(env, to);
    }
}

/* CS:EIP hold the target. @from is NULL if the code shows where it left. */
static void far_transfer(CPUX86State *env, const uint64_t *from)
{
    PTState *pt = &env->pt;
    bool was_on = pt_flow_packet_en(pt);
    bool had_context = pt->status & STATUS_CONTEXT_EN;

    if (pt->status & STATUS_TRIGGER_EN &&
        (had_context || silicon_has(TRAIT_MTC_CLOCK))) {
        pt_time_poll(env);
    }
    update_context(env);
    if (!(pt->status & STATUS_TRIGGER_EN)) {
        return;
    }
    if (!had_context && pt->status & STATUS_CONTEXT_EN &&
        !silicon_has(TRAIT_MTC_CLOCK)) {
        pt_time_poll(env);
    }
    if (!had_context && pt->status & STATUS_CONTEXT_EN &&
        !(pt->ctl & CTL_MTC_EN) && !pt_is_broadwell(env)) {
        /* Or a new program would seem to run before it was mapped. */
        pt_time_full(env);
    }
    if (was_on && from) {
        pt_packet_ip(env, FUP, *from);
    }
    if (arrive(env, was_on, env->eip)) {
        send_mode(env);
        pt_packet_ip(env, TIP, env->eip);
    }
    pt_flow_psb_if_due(env, env->eip);
}

void pt_flow_far(CPUX86State *env, BranchKind kind, uint64_t from)
{
    if (env->pt.ctl & CTL_TRACE_EN) {
        pt_flow_end_overflow(env, from);
        if (kind == BRANCH_FAR_CALL || kind == BRANCH_FAR_RETURN) {
            forget_calls(&env->pt);
        }
        far_transfer(env, NULL);
    }
}

void pt_flow_event(CPUX86State *env, uint64_t from)
{
    if (env->pt.ctl & CTL_TRACE_EN) {
        pt_flow_end_overflow(env, from);
        far_transfer(env, &from);
    }
}

void pt_cr3_written(CPUX86State *env)
{
    if (status_has(&env->pt, STATUS_TRIGGER_EN | STATUS_CONTEXT_EN)) {
        pt_packet_pip(env);
    }
}

/* Its clocks may stop, and it has the time to store what it holds. */
void pt_halting(CPUX86State *env)
{
    env->pt.slept = true;
    env->pt.held_count = 0;
}

void pt_flow_after_wrmsr(CPUX86State *env, uint64_t next)
{
    PTState *pt = &env->pt;

    if (!pt->starting) {
        return;
    }
    pt->starting = false;
    update_context(env);
    if (pt->status & (STATUS_ERROR | STATUS_STOPPED)) {
        return;
    }
    pt->status |= STATUS_TRIGGER_EN;
    pt->exec_mode = MODE_UNSENT;
    forget_calls(pt);
    pt_output_start(env);
    pt_packet_start(env);
    if (pt->bytes_since_psb && !pt_is_broadwell(env)) {
        pt_time_full(env);
        pt_packet_cbr(env, CORE_BUS_RATIO);
    } else {
        /* The erratum: it tells of the WRMSR as if packets were on already. */
        send_psb(env, next - WRMSR_SIZE,
                 silicon_has(TRAIT_BDM70) && pt_flow_watching(env) &&
                 in_range(pt, ADDR_FILTER, next, true));
        pt->have_last_ip = false;
    }
    arrive(env, false, next);
    pt_flow_psb_if_due(env, next);
}

/* The WRMSR at EIP is about to clear TraceEn. */
void pt_flow_stop(CPUX86State *env)
{
    PTState *pt = &env->pt;

    pt_flow_end_overflow(env, env->eip);
    if (pt_flow_packet_en(pt) || silicon_has(TRAIT_MTC_CLOCK)) {
        pt_time_poll(env);
    }
    if (pt_flow_packet_en(pt)) {
        pt_packet_ip(env, FUP, env->eip);
        pt_packet_pgd_no_ip(env);
    }
    pt->held_count = 0;
    pt->status &= ~STATUS_ENABLES;
}
