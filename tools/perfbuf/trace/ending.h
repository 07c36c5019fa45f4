/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How a trace ends: inside which calls, and by which branches. A kernel's trace is taken to
 * end at the fault, or at the request to stop it, and not in the code that then does so.
 */
#ifndef PERFBUF_TRACE_ENDING_H
#define PERFBUF_TRACE_ENDING_H

#include "trace/flow.h"

#define CALLS_MAX	64
#define TAIL_CALLS_MAX	4

struct repeated {
	struct branch branch;		/* with the time of the last */
	__u64 count;			/* times in a row */
	__u64 number;			/* of the first, from 1 */
	int depth;			/* of the calls around it, from any start */
};

/* The last call that returns to an address; or in preference the last throw of an exception */
struct sought_call {
	__u64 returns_to;
	bool or_throw;
};

/* The places from which a called function has jumped on to another, oldest first */
struct tail_calls {
	struct place from[TAIL_CALLS_MAX];
	size_t nr;
};

struct ending {
	const struct trace *trace;
	const struct perfbuf_thread *thread;	/* if the trace is of a process */
	struct repeated *last;		/* a ring of @wanted */
	size_t wanted;
	__u64 nr_last;			/* ever */
	__u64 errors, gaps;
	struct repeated calls[CALLS_MAX];	/* that have not returned, outermost first */
	struct tail_calls tails[CALLS_MAX];	/* of each of those */
	size_t nr_calls;
	struct place missed;		/* the call that the last return should have gone back to */
	bool at_fault;			/* the last branch is the exception, or the fatal call */

	bool at_handler;		/* the trace is a copy from before a signal's handler */
	bool in_stack;			/* the calls are shown as a part of the thread's stack */

	struct sought_call sought;
	__u64 found;			/* the number of that branch, or 0 */
	bool at_throw;			/* it is the throw */
	__u64 nr_branches, limit;	/* so far; and those after this many are left out */
	int depth;

	struct place left;		/* where the last branch left the trace, if it did */
	struct branch held;		/* until the next one tells whether it matters */
	bool holding;
};

/* Decode @trace, which has been cut, and keep its @wanted last branches. */
void ending_find(struct ending *ending, struct scene *scene, struct trace *trace, size_t wanted);
/* The same up to that call, if the trace has it */
void ending_find_call(struct ending *ending, struct scene *scene, struct trace *trace,
		      size_t wanted, struct sought_call sought);
void ending_free(struct ending *ending);

/* Whether the calls go back to where the thread began, or entered the kernel */
bool ending_has_all_callers(const struct ending *ending);

/* @back is 0 for the very last branch. Returns NULL if there are not so many. */
static inline struct repeated *ending_branch(const struct ending *ending, __u64 back)
{
	if (back >= MIN(ending->nr_last, ending->wanted))
		return NULL;
	return &ending->last[(ending->nr_last - 1 - back) % ending->wanted];
}

#endif /* PERFBUF_TRACE_ENDING_H */
