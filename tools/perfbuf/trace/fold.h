/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Against speculation attacks, an indirect call or a return goes by way of a thunk. This
 * makes one branch of all those that it takes, as the programmer wrote it.
 */
#ifndef PERFBUF_TRACE_FOLD_H
#define PERFBUF_TRACE_FOLD_H

#include "trace/branch.h"

/* All but @sink starts as zero. */
struct fold {
	struct branch_sink sink;
	struct branch entry;		/* into the thunk that is running */
	bool in_thunk;
};

void fold_branch(struct fold *fold, const struct branch *branch);
/* At the end of the trace */
void fold_flush(struct fold *fold);

#endif /* PERFBUF_TRACE_FOLD_H */
