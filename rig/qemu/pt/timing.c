/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Time in the trace. Hardware sends an MTC at every period. Emulated code is so
 * much slower that they would crowd out the branches, so the clock is polled and
 * only the latest MTC is sent. Decoders allow for dropped ones.
 */
#include "qemu/osdep.h"
#include "internal.h"

/* At the longest period, a TMA gives the decoder only 7 bits of an MTC. */
#define MAX_MTC_GAP 127

static uint64_t mtc_of(PTState *pt, uint64_t tsc)
{
    return tsc / TSC_PER_CTC >> CTL_MTC_FREQ(pt->ctl);
}

/* Send the whole time, to which the MTCs that follow are relative. */
void pt_time_full(CPUX86State *env)
{
    PTState *pt = &env->pt;
    uint64_t tsc = cpu_get_tsc(env);

    pt->last_mtc = mtc_of(pt, tsc);
    if (pt->ctl & CTL_TSC_EN) {
        pt_packet_tsc(env, tsc);
        if (pt->ctl & CTL_MTC_EN) {
            pt_packet_tma(env, tsc / TSC_PER_CTC, tsc % TSC_PER_CTC);
        }
    }
}

void pt_time_poll(CPUX86State *env)
{
    PTState *pt = &env->pt;
    uint64_t mtc;

    if (!(pt->ctl & CTL_MTC_EN)) {
        return;
    }
    mtc = mtc_of(pt, cpu_get_tsc(env));
    if (mtc - pt->last_mtc > MAX_MTC_GAP && pt->ctl & CTL_TSC_EN) {
        /* What hardware does when its clocks have been off. */
        pt_time_full(env);
    } else if (mtc != pt->last_mtc) {
        pt->last_mtc = mtc;
        pt_packet_mtc(env, mtc);
    }
}
