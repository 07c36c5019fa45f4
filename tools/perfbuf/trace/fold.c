// SPDX-License-Identifier: GPL-2.0
#include "trace/fold.h"

static enum thunk thunk_at(const struct place *place)
{
	return place->symbol ? place->symbol->thunk : THUNK_NONE;
}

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

/* The folded branch has not happened until the thunk is left. */
static void interrupt(struct fold *fold, const struct branch *branch)
{
	size_t slot = fold->nr_interrupted++ % FOLD_INTERRUPTED_MAX;

	fold->interrupted[slot].entry = fold->entry;
	fold->interrupted[slot].address = branch->from.address;
	fold->in_thunk = false;
}

static void resume(struct fold *fold, const struct branch *branch)
{
	for (size_t i = 1; i <= MIN(fold->nr_interrupted, FOLD_INTERRUPTED_MAX); i++) {
		size_t slot = (fold->nr_interrupted - i) % FOLD_INTERRUPTED_MAX;

		if (fold->interrupted[slot].address != branch->to.address ||
		    fold->interrupted[slot].entry.tid != branch->tid)
			continue;
		fold->interrupted[slot].address = 0;
		fold->entry = fold->interrupted[slot].entry;
		fold->in_thunk = true;
		return;
	}
}

static void leave(struct fold *fold, const struct branch *branch)
{
	if (thunk_at(&fold->entry.to) == THUNK_RETURN)
		fold->entry.kind = BRANCH_RETURN;
	fold->entry.to = branch->to;
	fold->entry.ends = branch->ends;
	fold->entry.time = branch->time;
	fold_flush(fold);
}

void fold_branch(struct fold *fold, const struct branch *branch)
{
	if (fold->in_thunk && branch->kind == BRANCH_INTERRUPT)
		interrupt(fold, branch);
	else if (branch->kind == BRANCH_ERROR || branch->starts)
		fold_flush(fold);

	if (fold->in_thunk) {
		if (branch->ends || !thunk_at(&branch->to))
			leave(fold, branch);
	} else if (enters_thunk(branch)) {
		fold->entry = *branch;
		fold->in_thunk = true;
	} else {
		pass_on(fold, branch);
		if (thunk_at(&branch->to))
			resume(fold, branch);
	}
}
