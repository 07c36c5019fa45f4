/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Time in the trace. The clock is polled, and the MTCs that have come due since are sent
 * then: all of them, or without "mtc-clock" only the latest.
 */
#include "qemu/osdep.h"
#include "sysemu/cpu-timers.h"
#include "internal.h"

/* At the longest period, a TMA gives the decoder only 7 bits of an MTC. */
#define MAX_MTC_GAP       127
/* So many fill any ring that a test has. */
#define MAX_UNTRACED_GAP  BIT(18)
#define FAST_COUNTER_MAX  511
/* As in a recording of a Skylake */
#define MTCS_PER_DROP     160

uint64_t pt_time_ticks(CPUX86State *env)
{
    return env->pt.backdated ?: cpus_get_elapsed_ticks();
}

static uint64_t mtc_of(PTState *pt, uint64_t ticks)
{
    return ticks / silicon_tsc_per_ctc >> CTL_MTC_FREQ(pt->ctl);
}

/* Send the whole time, to which the MTCs that follow are relative. */
void pt_time_full(CPUX86State *env)
{
    PTState *pt = &env->pt;
    uint64_t ticks = pt_time_ticks(env), fast = ticks % silicon_tsc_per_ctc;

    pt->last_mtc = mtc_of(pt, ticks);
    pt->slept = false;
    if (!(pt->ctl & CTL_TSC_EN)) {
        return;
    }
    /* A real crystal is so fast that the cycles since its last tick fit a TMA. */
    if (pt->ctl & CTL_MTC_EN && fast > FAST_COUNTER_MAX) {
        ticks -= fast - FAST_COUNTER_MAX;
    }
    pt_packet_tsc(env, cpu_tsc_at(ticks) + pt->guest_tsc_offset);
    if (pt->ctl & CTL_MTC_EN) {
        pt_packet_tma(env, ticks / silicon_tsc_per_ctc, ticks % silicon_tsc_per_ctc);
    }
}

static void send_mtc(CPUX86State *env, uint64_t mtc)
{
    PTState *pt = &env->pt;

    pt->last_mtc = mtc;
    pt->dropped_mtc = silicon_has(TRAIT_MTC_DROPS) && !pt->dropped_mtc &&
                      !pt_random(env, MTCS_PER_DROP);
    if (!pt->dropped_mtc) {
        pt_packet_mtc(env, mtc);
    }
}

static void catch_up(CPUX86State *env, uint64_t mtc)
{
    PTState *pt = &env->pt;

    while (pt->last_mtc < mtc) {
        pt->backdated = (pt->last_mtc + 1) * silicon_tsc_per_ctc << CTL_MTC_FREQ(pt->ctl);
        send_mtc(env, pt->last_mtc + 1);
        if (!pt_flow_packet_en(pt)) {
            pt_flow_psb_if_due(env, 0);
        }
    }
    pt->backdated = 0;
}

/* With the enables as they have been since the last poll */
void pt_time_poll(CPUX86State *env)
{
    PTState *pt = &env->pt;
    bool by_clock = silicon_has(TRAIT_MTC_CLOCK);
    uint64_t mtc, gap_max = MAX_MTC_GAP;

    if (!(pt->ctl & CTL_MTC_EN)) {
        return;
    }
    /* Traced code is polled all the time, so a long gap in it is the host's doing. */
    if (by_clock && !pt_flow_packet_en(pt) && !pt->slept) {
        gap_max = MAX_UNTRACED_GAP;
    }
    mtc = mtc_of(pt, pt_time_ticks(env));
    if (mtc - pt->last_mtc > gap_max && pt->ctl & CTL_TSC_EN) {
        /*
         * What hardware does when its clocks have been off. No real overflow
         * is that long, so the time must not be lost in one.
         */
        if (!pt->overflow) {
            pt_time_full(env);
        }
    } else if (by_clock && mtc - pt->last_mtc <= gap_max) {
        catch_up(env, mtc);
    } else if (mtc != pt->last_mtc) {
        send_mtc(env, mtc);
    }
    pt->slept = false;
}
