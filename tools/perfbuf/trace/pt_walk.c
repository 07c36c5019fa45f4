// SPDX-License-Identifier: GPL-2.0
#include "trace/pt_follow.h"
#include "trace/pt_walk.h"

struct pt_span pt_span_read(struct trace *trace, struct text *text, __u64 from, size_t size)
{
	struct pt_span span = { .buffer = trace->buffer, .text = text, .size = size };

	span.bytes = trace_copy(trace, from, size);
	span.nr_tips = pt_list_tips(span.bytes, size, &span.tips);
	return span;
}

void pt_span_free(struct pt_span *span)
{
	free(span->bytes);
	free(span->tips);
}

static size_t read_code(void *text, void *to, __u64 address, size_t size)
{
	size_t room;
	const char *code = text_from(text, address, &room);

	if (code)
		memcpy(to, code, MIN(size, room));
	return code ? MIN(size, room) : 0;
}

/* The packet at @bytes is the one at @base of what the visitor knows. */
static enum walk_end walk(const struct pt_span *span, const __u8 *bytes, size_t size, ssize_t base,
			  walk_visitor *visit, void *context)
{
	struct pt_config config = pt_config_for(span->buffer, bytes, size);
	__u64 steps_left = PT_STEPS_MAX(size);
	struct pt_follower follower;
	struct pt_step step;
	bool halted = false;
	int error;

	pt_follow_open(&follower, &config, read_code, span->text);
	do {
		error = pt_follow_step(&follower, &step);

		/* Only an interrupt ends a halt. The return after it would fit any packet. */
		if (halted && step.is_insn)
			error = -PT_ERROR_LOOP;
		halted = step.halts || (halted && step.branch.kind == BRANCH_NONE);
		if (step.is_insn)
			visit(context, step.branch.from.address, base + pt_follow_tell(&follower));
	} while ((!error || error == -pte_overflow) && --steps_left);
	pt_follow_close(&follower);
	if (error == -pte_eos)
		return WALK_FITS;
	if (error == -PT_ERROR_LOOP)
		return WALK_LOOPS;
	if (!steps_left || error == -pte_nomap || error == -pte_retstack_empty)
		return WALK_UNKNOWN;
	return WALK_MISFITS;
}

enum walk_end pt_walk(const struct pt_span *span, const struct tip *from, size_t to,
		      walk_visitor *visit, void *context)
{
	__u8 *stretch __free(free) = NULL;

	if (!from)
		return walk(span, span->bytes, to, 0, visit, context);
	stretch = must(malloc(PT_LEAD_SIZE + to - from->end));
	pt_make_lead(stretch, from);
	memcpy(stretch + PT_LEAD_SIZE, span->bytes + from->end, to - from->end);
	return walk(span, stretch, PT_LEAD_SIZE + to - from->end, from->end - PT_LEAD_SIZE, visit,
		    context);
}
