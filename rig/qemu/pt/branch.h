/* SPDX-License-Identifier: GPL-2.0 */
/* Every change of control flow, for the units that record them. */
#ifndef I386_PT_BRANCH_H
#define I386_PT_BRANCH_H

typedef enum BranchKind {
    BRANCH_NOT_TAKEN,
    BRANCH_TAKEN,
    BRANCH_JUMP,
    BRANCH_CALL,
    BRANCH_INDIRECT_JUMP,
    BRANCH_INDIRECT_CALL,
    BRANCH_RETURN,
    BRANCH_FAR_CALL,
    BRANCH_FAR_RETURN,
    BRANCH_FAR_OTHER,
} BranchKind;

/* An interrupt, exception, SMI, INIT or SIPI has moved EIP away from @from. */
void branch_event(CPUX86State *env, target_ulong from);

#endif
