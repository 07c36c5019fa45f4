// SPDX-License-Identifier: GPL-2.0
#include <limits.h>

#include "trace/decode.h"
#include "trace/pt_scout.h"
#include "trace/pt_window.h"

struct decoding {
	struct flow *flow;
	struct pt_window window;
	struct pt_follower follower;
	struct pt_scout scout;
	__u64 tsc;			/* the last that the flow was told of */
	bool may_miss_switch;		/* while the follower looks for a place to go on from */
};

static size_t read_code(void *flow, void *to, __u64 address, size_t size)
{
	return flow_read_code(flow, to, address, size);
}

static const char *error_text(int error)
{
	switch (error) {
	case pte_nomap:
		return ERROR_NO_CODE;
	case pte_bad_insn:
	case pte_bad_query:
		return "the trace does not fit the code";
	case pte_retstack_empty:
		return "a return from a call that was not decoded";
	case PT_ERROR_LOOP:
		return "the code loops for ever, but the trace goes on";
	}
	return "a packet of the trace is damaged";
}

static void tell_skip(struct decoding *d)
{
	__u64 tsc;

	d->may_miss_switch = false;
	if (!d->tsc || !d->flow->trace->nr_changes)
		return;
	tsc = pt_scout_next_tsc(&d->scout, &d->follower, d->window.start);
	flow_skip(d->flow, tsc ? pt_time_at(&d->flow->trace->buffer->clock, tsc) : ULLONG_MAX);
}

static void tell_time(struct decoding *d)
{
	flow_set_time(d->flow, pt_time_at(&d->flow->trace->buffer->clock, d->follower.tsc));
	/* The trace may begin in the middle of a switch. */
	if (!d->tsc)
		flow_skip(d->flow, d->flow->time);
	d->tsc = d->follower.tsc;
}

static void tell_error(struct decoding *d, __u64 address, int error)
{
	if (error == pte_overflow) {
		flow_gap(d->flow, address);
		return tell_skip(d);
	}
	flow_error(d->flow, address, error_text(error));
	/* From a program's code, the way is found again at the entry to the kernel. */
	d->may_miss_switch |= is_kernel_address(address) || d->follower.state == PT_UNSYNCED;
}

static void tell_branch(struct decoding *d, const struct branch *branch)
{
	if (d->may_miss_switch)
		tell_skip(d);
	flow_branch(d->flow, *branch);
}

static void decode_steps(struct decoding *d)
{
	struct pt_follower *follower = &d->follower;
	struct trace *trace = d->flow->trace;
	__u64 steps_left = PT_STEPS_MAX(follower->size);
	struct pt_step step;
	int error;

	while ((error = pt_follow_step(follower, &step)) != -pte_eos && --steps_left) {
		pt_window_follow(&d->window, MAX(follower->synced_to, pt_follow_tell(follower)));
		if (follower->tsc != d->tsc)
			tell_time(d);
		if (error)
			tell_error(d, step.branch.from.address, -error);
		else if (step.branch.kind != BRANCH_NONE || step.branch.starts || step.branch.ends)
			tell_branch(d, &step.branch);
	}
	if (!steps_left) {
		flow_error(d->flow, follower->ip, "the rest of the trace is left out");
		trace->failed = !log_warn(trace->log, trace->buffer,
					  "the trace stands for too many instructions to follow");
	}
}

void pt_decode(struct flow *flow)
{
	struct decoding d = { .flow = flow };
	struct pt_config config;

	pt_window_open(&d.window, flow->trace);
	pt_window_follow(&d.window, 0);
	config = pt_config_for(flow->trace->buffer, d.window.bytes, d.window.size);
	pt_follow_open(&d.follower, &config, read_code, flow);
	d.follower.blocks = flow->scene->blocks;
	pt_scout_open(&d.scout, &config);
	decode_steps(&d);
	pt_scout_close(&d.scout);
	pt_follow_close(&d.follower);
	pt_window_close(&d.window);
}
