// SPDX-License-Identifier: GPL-2.0
#include "trace/fold.h"

static void pass_on(const struct fold *fold, const struct branch *branch)
{
	fold->sink.take(fold->sink.context, branch);
}

void fold_flush(struct fold *fold)
{
	if (fold->in_thunk)
		pass_on(fold, &fold->entry);
	fold->in_thunk = false;
}

static bool enters_thunk(const struct branch *branch)
{
	if (branch->ends || !thunk_at(&branch->to) || thunk_at(&branch->from))
		return false;
	return branch->kind == BRANCH_JMP || branch->kind == BRANCH_JCC ||
	       (branch->kind == BRANCH_CALL && thunk_at(&branch->to) == THUNK_INDIRECT);
}

/* After an interrupt, what is left of a thunk is one jump, or one return. */
static bool resumes_thunk(const struct branch *branch)
{
	return thunk_at(&branch->from) && !branch->ends &&
	       (branch->kind == BRANCH_CALL || branch->kind == BRANCH_JMP ||
		branch->kind == BRANCH_JCC || branch->kind == BRANCH_RETURN);
}

static void leave(struct fold *fold, const struct branch *branch)
{
	if ((thunk_at(&fold->entry.from) ?: thunk_at(&fold->entry.to)) == THUNK_RETURN)
		fold->entry.kind = BRANCH_RETURN;
	fold->entry.to = branch->to;
	fold->entry.ends = branch->ends;
	fold->entry.time = branch->time;
	fold_flush(fold);
}

void fold_branch(struct fold *fold, const struct branch *branch)
{
	if (branch->kind == BRANCH_INTERRUPT || branch->kind == BRANCH_ERROR || branch->starts)
		fold_flush(fold);

	if (fold->in_thunk) {
		if (branch->ends || !thunk_at(&branch->to))
			leave(fold, branch);
	} else if (enters_thunk(branch) || resumes_thunk(branch)) {
		fold->entry = *branch;
		fold->in_thunk = true;
		if (thunk_at(&branch->from))
			fold->entry.kind = BRANCH_JMP;
		if (!thunk_at(&branch->to))
			leave(fold, branch);
	} else {
		pass_on(fold, branch);
	}
}
