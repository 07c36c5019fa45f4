// SPDX-License-Identifier: GPL-2.0
#include "story/callers.h"

struct merge {
	struct stack merged;
	const struct ending *ending;
	size_t nr_left;			/* of the calls, which are used from the innermost */
	size_t origin;
	bool is_true[CALLS_MAX];
};

static void add_from_trace(struct merge *m, const struct place *place)
{
	*append(m->merged.frames, m->merged.nr) = (struct stack_frame){
		.place = *place, .exact = true, .from_trace = true
	};
}

/* A function that jumps on to another leaves no frame. */
static void add_tail_call(struct merge *m, const struct place *from)
{
	add_from_trace(m, from);
	m->merged.frames[m->merged.nr - 1].is_tail_call = true;
}

static void add_tail_calls(struct merge *m, size_t call)
{
	const struct tail_calls *tails = &m->ending->tails[call];

	for (size_t i = tails->nr; i--;)
		add_tail_call(m, &tails->from[i]);
}

/* Take the calls from the trace, until @nr are left. */
static void supply(struct merge *m, size_t nr)
{
	while (m->nr_left > nr) {
		m->is_true[--m->nr_left] = true;
		add_tail_calls(m, m->nr_left);
		add_from_trace(m, &m->ending->calls[m->nr_left].branch.from);
	}
}

static bool is_frame_of(const struct stack_frame *frame, const struct branch *call)
{
	if (call->kind == BRANCH_SIGNAL)
		return frame->exact && frame->place.address - call->from.address <= INSN_SIZE_MAX;
	return !frame->exact && call_returns_to(call, frame->place.address);
}

/* Returns whether the trace has the call of @frame. A frame pointer can skip some. */
static bool confirm(struct merge *m, const struct stack_frame *frame)
{
	for (size_t i = m->nr_left; i--;) {
		if (!is_frame_of(frame, &m->ending->calls[i].branch))
			continue;
		if (frame->guessed)
			supply(m, i + 1);
		if (m->merged.nr > m->origin)
			add_tail_calls(m, i);
		m->is_true[i] = true;
		m->nr_left = i;
		return true;
	}
	return false;
}

/* The branch of that @kind that has led to @frame, if there is no code there; or NULL */
static const struct branch *wild_branch(const struct ending *ending,
					const struct stack_frame *frame, enum branch_kind kind)
{
	for (__u64 back = 0; frame->has_no_code && ending_branch(ending, back); back++) {
		const struct branch *last = &ending_branch(ending, back)->branch;

		if (last->kind == kind && last->to.address == frame->place.address)
			return last;
		if (!last->error && last->from.address != frame->place.address)
			break;
	}
	return NULL;
}

static void drop_untrue_calls(struct ending *ending, const struct merge *m)
{
	size_t kept = 0;

	for (size_t i = 0; i < ending->nr_calls; i++)
		if (m->is_true[i])
			ending->calls[kept++] = ending->calls[i];
	ending->nr_calls = kept;
}

void callers_reconcile(struct stack *stack, size_t origin, struct ending *ending)
{
	const struct branch *smashed = wild_branch(ending, &stack->frames[origin], BRANCH_RETURN);
	const struct branch *jump = wild_branch(ending, &stack->frames[origin], BRANCH_JMP);
	struct merge m = {
		{ .complete = stack->complete && !smashed }, ending, ending->nr_calls, origin
	};
	size_t nr = smashed ? origin + 1 : stack->nr, agreed = 0;
	bool contradicted = false;

	for (size_t i = 0; i < nr; i++) {
		const struct stack_frame *frame = &stack->frames[i];
		bool agrees = (i >= origin + frame->exact && confirm(&m, frame)) || i <= origin;

		*append(m.merged.frames, m.merged.nr) = *frame;
		if (i == origin && jump)
			add_tail_call(&m, &jump->from);
		contradicted = !agrees && (contradicted || !frame->guessed);
		agreed = agrees ? m.merged.nr : agreed;
	}
	if (smashed)
		add_from_trace(&m, &smashed->from);
	if (smashed && ending->missed.address)
		add_from_trace(&m, &ending->missed);
	if (!smashed && !m.merged.complete && !contradicted && m.nr_left)
		m.merged.nr = agreed;
	if (!m.merged.complete && !contradicted) {
		m.merged.complete = m.nr_left && ending_has_all_callers(ending);
		supply(&m, 0);
	}

	drop_untrue_calls(ending, &m);
	ending->in_stack = true;
	free(stack->frames);
	*stack = m.merged;
}
