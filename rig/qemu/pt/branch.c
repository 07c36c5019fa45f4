/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The one place where branches reach the units that record them. Each comes
 * with its source and its target, after the last point where it could fault.
 */
#include "qemu/osdep.h"
#include "cpu.h"
#include "exec/helper-proto.h"
#include "ds.h"
#include "internal.h"
#include "pmu.h"

/*
 * Near branches are reported only by blocks translated with HF_BRANCH_MASK, so
 * code that nobody watches runs at full speed and nothing has to be flushed.
 * No chained jump may follow a change of hflags, so near branches never make one.
 */
static void update_watch(CPUX86State *env)
{
    env->hflags = deposit32(env->hflags, HF_BRANCH_SHIFT, 1,
                            pt_flow_watching(env) || pmu_watching(env) ||
                            ds_watching(env));
}

void helper_branch_near(CPUX86State *env, uint32_t kind, target_ulong from,
                        uint32_t length, target_ulong to)
{
    pt_flow_near(env, kind, from + length, to);
    if (kind != BRANCH_NOT_TAKEN) {
        ds_branch(env, from, to);
    }
    pmu_count_branch(env);
}

/* CS:EIP hold the target. */
void helper_branch_far(CPUX86State *env, uint32_t kind, target_ulong from)
{
    pt_flow_far(env, kind, from);
    ds_branch(env, from, env->eip);
    update_watch(env);
}

void branch_event(CPUX86State *env, target_ulong from)
{
    pt_flow_event(env, from);
    ds_branch(env, from, env->eip);
    update_watch(env);
}

/* What a WRMSR turns on begins with the instruction at @next. */
void helper_branch_after_wrmsr(CPUX86State *env, target_ulong next)
{
    pt_flow_after_wrmsr(env, next);
    update_watch(env);
}
