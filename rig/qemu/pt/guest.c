/* SPDX-License-Identifier: GPL-2.0 */
/*
 * TCG has no VMX. Here VMRESUME stands for an entry, a guest's stretch of made-up branches,
 * and an exit to the next instruction, as a host sees them that does not conceal VMX from PT.
 */
#include "qemu/osdep.h"
#include "exec/exec-all.h"
#include "exec/helper-proto.h"
#include "tcg/helper-tcg.h"
#include "internal.h"

#define GUESTS         3
#define FIRST_VMCS     0x12345000
#define GUEST_CR3      0x2345000
#define BRANCHES_MAX   30000

/* Without KASLR, a guest's kernel is just where the host's is. */
static uint64_t guest_ip(CPUX86State *env, uint64_t host)
{
    return host ^ pt_random(env, BIT(14));
}

static void run_guest(CPUX86State *env, uint64_t host)
{
    for (unsigned left = pt_random(env, BRANCHES_MAX); left; left--) {
        if (pt_random(env, 30)) {
            pt_packet_tnt(env, pt_random(env, 2));
        } else {
            pt_packet_ip(env, TIP, guest_ip(env, host));
            pt_time_poll(env);
        }
        if (!pt_random(env, BRANCHES_MAX)) {
            pt_time_full(env);
        }
        pt_flow_psb_if_due(env, guest_ip(env, host));
    }
}

void helper_pt_vmresume(CPUX86State *env, target_ulong next)
{
    PTState *pt = &env->pt;
    uint64_t guest = pt_random(env, GUESTS);

    if (!silicon_has(TRAIT_GUESTS)) {
        raise_exception_ra(env, EXCP06_ILLOP, GETPC());
    }
    if (!pt_flow_packet_en(pt)) {
        return;
    }
    pt_flow_end_overflow(env, env->eip);
    if (pt->vmcs != FIRST_VMCS + (guest << 12)) {
        pt->vmcs = FIRST_VMCS + (guest << 12);
        pt_packet_vmcs(env, pt->vmcs);
    }

    /* One guest is a moment ahead of the host, and the others were started long after it. */
    pt->guest_tsc_offset = guest ? -guest * 1234567890123 : 234567891;
    pt->guest_cr3 = GUEST_CR3;
    pt_packet_pip(env);
    pt_packet_ip(env, TIP, guest_ip(env, next));
    run_guest(env, next);

    pt_packet_ip(env, FUP, guest_ip(env, next));
    pt->guest_tsc_offset = 0;
    pt->guest_cr3 = 0;
    pt->call_count = 0;
    pt_packet_pip(env);
    pt_packet_ip(env, TIP, next);
}
