// SPDX-License-Identifier: GPL-2.0
#include <limits.h>

#include "trace/decode.h"
#include "trace/stop_path.h"

#define UNWINDING_DEPTH	3

static void leave_call(struct ending *ending, const struct branch *branch)
{
	ending->missed = (struct place){};
	for (size_t i = ending->nr_calls; i--;) {
		const struct branch *call = &ending->calls[i].branch;

		if (branch->kind == BRANCH_IRET ? is_interrupt(call) :
		    call_returns_to(call, branch->to.address)) {
			ending->nr_calls = i;
			return;
		}
	}

	/* A signal's handler returns to code that asks the kernel to go back. */
	if (!ending->nr_calls || ending->calls[ending->nr_calls - 1].branch.kind == BRANCH_SIGNAL)
		return;

	/* A program has gone over to the stack of a coroutine; or its stack is smashed. */
	ending->missed = ending->calls[ending->nr_calls - 1].branch.from;
	ending->nr_calls = branch->to.file ? 0 : ending->nr_calls - 1;
}

/* The compiler moves the unlikely parts of a function to "function.cold". */
static bool in_one_function(const struct place *a, const struct place *b)
{
	const char *x = a->symbol ? a->symbol->name : NULL, *y = b->symbol ? b->symbol->name : NULL;
	size_t length;

	if (!x || !y || x == y)
		return x && y;
	length = (strstr(x, ".cold") ?: strchr(x, '\0')) - x;
	return !strncmp(x, y, length) && (!y[length] || starts_with(y + length, ".cold"));
}

/* Whether the last few calls are those of longjmp(), or of the throw of an exception */
static bool is_unwinding(const struct ending *ending)
{
	for (size_t i = ending->nr_calls; i-- && i + UNWINDING_DEPTH >= ending->nr_calls;) {
		const struct branch *call = &ending->calls[i].branch;
		const char *name = call->to.symbol ? call->to.symbol->name : "";

		if (strstr(name, "longjmp") || starts_with(name, "_Unwind_RaiseException") ||
		    starts_with(name, "_Unwind_Resume"))
			return true;
	}
	return false;
}

/* The stubs by which a library is called are no functions of the programmer's. */
static void note_tail_call(struct ending *ending, const struct place *from)
{
	struct tail_calls *tails = ending->nr_calls ? &ending->tails[ending->nr_calls - 1] : NULL;

	if (tails && tails->nr < TAIL_CALLS_MAX && from->symbol &&
	    !strstr(from->symbol->name, "@plt") && !starts_with(from->symbol->name, "_dl_runtime_"))
		tails->from[tails->nr++] = *from;
}

/* A jump into the middle of a caller leaves all the calls in between. */
static void follow_jump(struct ending *ending, const struct branch *branch)
{
	const struct place *from = &branch->from, *to = &branch->to;

	if (!to->file || in_one_function(from, to) || (!to->symbol && to->file == from->file))
		return;
	if (to->symbol && !to->offset)
		return note_tail_call(ending, from);
	for (size_t i = ending->nr_calls; i--;) {
		if (in_one_function(&ending->calls[i].branch.from, to)) {
			ending->nr_calls = i;
			return;
		}
	}

	/* That caller has no name, or is older than the trace. */
	if (is_unwinding(ending) && !(from->symbol && strstr(from->symbol->name, "@plt")))
		ending->nr_calls = 0;
}

static void enter_call(struct ending *ending, const struct branch *branch)
{
	if (ending->nr_calls == CALLS_MAX) {
		size_t nr = --ending->nr_calls;

		memmove(ending->calls, ending->calls + 1, nr * sizeof(*ending->calls));
		memmove(ending->tails, ending->tails + 1, nr * sizeof(*ending->tails));
	}
	ending->tails[ending->nr_calls].nr = 0;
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
	else if (kind == BRANCH_JMP)
		follow_jump(ending, branch);
}

static bool is_repeat(const struct branch *a, const struct branch *b)
{
	return a->from.address == b->from.address && a->to.address == b->to.address &&
	       a->kind == b->kind && a->tid == b->tid;
}

/* By the program, and not by the library on its behalf */
static bool is_throw(const struct branch *call)
{
	const char *name = call->to.symbol ? call->to.symbol->name : "";

	return (starts_with(name, "__cxa_throw") || starts_with(name, "std::__throw_")) &&
	       !(call->from.file && starts_with(basename(call->from.file), "libstdc++"));
}

static void look_for_call(struct ending *ending, const struct branch *call)
{
	if (ending->sought.or_throw && is_throw(call))
		ending->at_throw = true;
	else if (ending->at_throw || !call_returns_to(call, ending->sought.returns_to))
		return;
	ending->found = ending->nr_branches;
}

static void add_branch(void *context, const struct branch *branch)
{
	struct ending *ending = context;
	struct repeated *last = ending_branch(ending, 0);

	if (ending->nr_branches == ending->limit)
		return;
	ending->nr_branches++;
	follow_calls(ending, branch);
	if (branch->kind == BRANCH_CALL && ending->sought.returns_to)
		look_for_call(ending, branch);
	ending->errors += branch->kind == BRANCH_ERROR && !branch->is_gap;
	ending->gaps += branch->is_gap;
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
		   __u64 limit, struct sought_call sought)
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
		.sought = sought,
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

	decode(ending, scene, trace, wanted, ULLONG_MAX, (struct sought_call){});
	limit = ending->thread || trace->failed ? 0 : branches_before_stop(ending, &at_fault);
	if (!limit)
		return;
	ending_free(ending);
	decode(ending, scene, trace, wanted, limit, (struct sought_call){});
	ending->at_fault = at_fault;
}

void ending_find_call(struct ending *ending, struct scene *scene, struct trace *trace,
		      size_t wanted, struct sought_call sought)
{
	decode(ending, scene, trace, wanted, ULLONG_MAX, sought);
	if (!ending->found)
		return;
	ending_free(ending);
	decode(ending, scene, trace, wanted, ending->found, sought);
	ending->at_fault = true;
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
