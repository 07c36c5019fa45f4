// SPDX-License-Identifier: GPL-2.0
#include <limits.h>

#include "trace/decode.h"
#include "trace/stop_path.h"

/* A return to where no call was made, as after a switch of stacks, undoes the last one. */
static void leave_call(struct ending *ending, const struct branch *branch)
{
	for (size_t i = ending->nr_calls; i--;) {
		const struct branch *call = &ending->calls[i].branch;

		if (branch->kind == BRANCH_IRET ? is_interrupt(call) :
		    branch->to.address - call->from.address - 1 < INSN_SIZE_MAX) {
			ending->nr_calls = i;
			return;
		}
	}
	/* A signal's handler returns to code that asks the kernel to go back. */
	if (ending->nr_calls && ending->calls[ending->nr_calls - 1].branch.kind != BRANCH_SIGNAL)
		ending->nr_calls--;
}

static void enter_call(struct ending *ending, const struct branch *branch)
{
	if (ending->nr_calls == CALLS_MAX)
		memmove(ending->calls, ending->calls + 1,
			--ending->nr_calls * sizeof(*ending->calls));
	ending->calls[ending->nr_calls++] = (struct repeated){ *branch, 1, ending->nr_branches };
}

/* Whether a thread's trace has all that it did in user mode. */
static bool is_unbroken(const struct ending *ending)
{
	const struct perfbuf_buffer *buffer = ending->trace->buffer;

	for (size_t i = 0; i < buffer->nr_events; i++)
		if (buffer->events[i]->filter)
			return false;
	for (size_t i = 0; i < MIN(buffer->gaps.count, PERF_DESC_NR_GAPS); i++)
		if (buffer->gaps.gap[i].end &&
		    (buffer->gaps.gap[i].state & ~PERF_BUFFER_STATE_SNAPSHOT))
			return false;
	return true;
}

static bool is_where_it_left(const struct ending *ending, const struct branch *branch)
{
	return ending->left.address && branch->to.address - ending->left.address <= INSN_SIZE_MAX;
}

/*
 * A thread is back from the kernel: where it left, or where a signal had
 * interrupted it, or else in a handler, which is listed among the calls.
 */
static void resume_calls(struct ending *ending, const struct branch *branch)
{
	struct branch handler = *branch;

	if (!ending->left.address || is_where_it_left(ending, branch))
		return;
	for (size_t i = ending->nr_calls; i--;) {
		const struct branch *call = &ending->calls[i].branch;

		if (call->kind == BRANCH_SIGNAL &&
		    branch->to.address - call->from.address <= INSN_SIZE_MAX) {
			ending->nr_calls = i;
			return;
		}
	}
	if (!is_unbroken(ending)) {
		ending->nr_calls = 0;
		return;
	}
	handler.from = ending->left;
	handler.kind = BRANCH_SIGNAL;
	handler.starts = false;
	enter_call(ending, &handler);
}

/* Of one that was interrupted in its thunk */
static bool is_rest_of_call(const struct ending *ending, const struct branch *branch)
{
	const struct branch *call = ending->nr_calls ? &ending->calls[ending->nr_calls - 1].branch :
						       NULL;

	return call && call->kind == BRANCH_CALL && thunk_at(&call->to) == THUNK_INDIRECT &&
	       thunk_at(&branch->from) && !is_interrupt(branch);
}

static void follow_calls(struct ending *ending, const struct branch *branch)
{
	enum branch_kind kind = branch->kind;
	bool strayed = branch->starts && !ending->thread &&
		       (branch->switched || !is_where_it_left(ending, branch));

	/* Nothing is known of what happens during an error, or outside the trace of a CPU. */
	if (kind == BRANCH_ERROR || strayed ||
	    (ending->nr_calls && ending->calls[ending->nr_calls - 1].branch.tid != branch->tid))
		ending->nr_calls = 0;
	else if (branch->starts)
		resume_calls(ending, branch);
	ending->left = branch->ends ? branch->from : (struct place){};
	if (branch->ends)
		return;

	if (is_rest_of_call(ending, branch))
		ending->calls[ending->nr_calls - 1].branch.to = branch->to;
	else if (is_return(branch))
		leave_call(ending, branch);
	else if (is_entry(branch))
		enter_call(ending, branch);
}

static bool is_repeat(const struct branch *a, const struct branch *b)
{
	return a->from.address == b->from.address && a->to.address == b->to.address &&
	       a->kind == b->kind && a->tid == b->tid;
}

static void add_branch(void *context, const struct branch *branch)
{
	struct ending *ending = context;
	struct repeated *last = ending_branch(ending, 0);

	if (ending->nr_branches == ending->limit)
		return;
	ending->nr_branches++;
	follow_calls(ending, branch);
	ending->errors += branch->kind == BRANCH_ERROR;
	if (last && is_repeat(&last->branch, branch)) {
		last->branch.time = branch->time;
		last->count++;
	} else {
		ending->last[ending->nr_last++ % ending->wanted] =
			(struct repeated){ *branch, 1, ending->nr_branches, ending->depth };
	}
	if (!branch->starts && !branch->ends)
		ending->depth += is_entry(branch) - is_return(branch);
}

/* An interrupt or a fault that a thread comes straight back from says nothing about it. */
static void add_to_thread(void *context, const struct branch *branch)
{
	struct ending *ending = context;
	bool held = ending->holding;

	ending->holding = false;
	if (held && branch->starts && branch->to.address == ending->held.from.address)
		return;
	if (held)
		add_branch(ending, &ending->held);
	if (branch->ends) {
		ending->held = *branch;
		ending->holding = true;
	} else {
		add_branch(ending, branch);
	}
}

static void decode(struct ending *ending, struct scene *scene, struct trace *trace, size_t wanted,
		   __u64 limit)
{
	const struct perfbuf_process *process = trace->log->process;
	struct branch_sink sink = { process ? add_to_thread : add_branch, ending };
	struct flow flow;

	*ending = (struct ending) {
		.trace = trace,
		.thread = process ? perfbuf_process_thread(process, trace->buffer->desc.tid) : NULL,
		.last = xcalloc(wanted, sizeof(*ending->last)),
		.wanted = wanted,
		.limit = limit,
	};
	if (trace->from >= trace->to)
		return;
	flow_start(&flow, scene, trace, &sink);
	(is_pt(trace->buffer) ? pt_decode : bts_decode)(&flow);
	flow_end(&flow);

	/* The fault at address 0 adds nothing to the branch that led there. */
	if (ending->holding && ending->held.from.address)
		add_branch(ending, &ending->held);
}

void ending_find(struct ending *ending, struct scene *scene, struct trace *trace, size_t wanted)
{
	bool at_fault;
	__u64 limit;

	decode(ending, scene, trace, wanted, ULLONG_MAX);
	limit = ending->thread || trace->failed ? 0 : branches_before_stop(ending, &at_fault);
	if (!limit)
		return;
	ending_free(ending);
	decode(ending, scene, trace, wanted, limit);
	ending->at_fault = at_fault;
}

bool ending_has_all_callers(const struct ending *ending)
{
	static const char * const starts[] = {
		"entry_SYSCALL", "entry_SYSENTER", "ret_from_fork_asm", "_start", "clone",
		"__clone",
	};
	const struct branch *first = &ending->calls[0].branch;

	for (size_t i = 0; ending->nr_calls && first->from.symbol && i < ARRAY_SIZE(starts); i++)
		if (starts_with(first->from.symbol->name, starts[i]))
			return true;
	return ending->nr_calls && first->kind == BRANCH_SYSCALL;
}

void ending_free(struct ending *ending)
{
	free(ending->last);
}
