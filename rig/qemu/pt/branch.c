/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The one place where branches reach the units that record them. Each comes
 * with its source and its target, after the last point where it could fault.
 */
#include "qemu/osdep.h"
#include "cpu.h"
#include "exec/helper-proto.h"
#include "internal.h"

void helper_branch_near(CPUX86State *env, uint32_t kind, target_ulong from,
                        uint32_t length, target_ulong to)
{
    pt_flow_near(env, kind, from + length, to);
}

/* CS:EIP hold the target. */
void helper_branch_far(CPUX86State *env, uint32_t kind, target_ulong from)
{
    pt_flow_far(env, kind);
}

void branch_event(CPUX86State *env, target_ulong from)
{
    pt_flow_event(env, from);
}
