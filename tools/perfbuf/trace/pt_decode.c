// SPDX-License-Identifier: GPL-2.0
#include <limits.h>

#include "trace/decode.h"
#include "trace/pt_follow.h"
#include "trace/pt_scout.h"

struct decoding {
	struct flow *flow;
	struct pt_window window;
	struct pt_follower follower;
	struct pt_scout scout;
	bool counts_cycles;
	size_t offset;			/* of the follower, before its last step */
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

/* ULLONG_MAX for no TSC */
static __u64 time_limit(const struct decoding *d, __u64 tsc)
{
	return tsc ? pt_time_at(&d->flow->trace->buffer->clock, tsc) : ULLONG_MAX;
}

/* The latest time at which the CPU can have come to the follower's place */
static __u64 latest_time(struct decoding *d)
{
	__u64 tsc = pt_scout_next_tsc(&d->scout, pt_follow_tell(&d->follower));
	const struct pt_jump *jump = tsc ? pt_scout_next_jump(&d->scout) : NULL;

	if (!jump || !jump->from)
		return time_limit(d, tsc);

	/* A CPU that sleeps does not switch tasks. */
	if (jump->may_be_sleep && !trace_has_change(d->flow->trace, time_limit(d, jump->from),
						    time_limit(d, jump->to)))
		return time_limit(d, tsc);
	return time_limit(d, jump->to);
}

static void tell_skip(struct decoding *d)
{
	if (d->tsc && d->flow->trace->nr_changes)
		flow_skip(d->flow, latest_time(d));
}

static void tell_time(struct decoding *d)
{
	__u64 time = pt_time_at(&d->flow->trace->buffer->clock, d->follower.tsc), next = 0;

	/* The length of a cycle is an estimate, so CYC packets can overshoot. */
	if (d->counts_cycles)
		next = pt_scout_next_tsc(&d->scout, d->offset);
	flow_set_time(d->flow, MIN(time, time_limit(d, next)));

	/* The trace may begin in the middle of a switch. */
	if (!d->tsc)
		flow_skip(d->flow, d->flow->time);
	d->tsc = d->follower.tsc;
}

static void tell_error(struct decoding *d, __u64 address, int error)
{
	if (error == pte_overflow) {
		flow_gap(d->flow, address);
		tell_skip(d);
	} else {
		flow_error(d->flow, address, error_text(error));
	}

	/* From a program's code, the way is found again at the entry to the kernel. */
	if (error == pte_overflow || is_kernel_address(address) || d->follower.state == PT_UNSYNCED)
		d->may_miss_switch = true;
}

static void tell_branch(struct decoding *d, const struct branch *branch)
{
	if (d->may_miss_switch)
		tell_skip(d);
	d->may_miss_switch = false;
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
		size_t offset = pt_follow_tell(follower);

		pt_window_follow(&d->window, MAX(follower->synced_to, offset));
		if (follower->tsc != d->tsc)
			tell_time(d);
		if (error)
			tell_error(d, step.branch.from.address, -error);
		else if (step.branch.kind != BRANCH_NONE || step.branch.starts || step.branch.ends)
			tell_branch(d, &step.branch);
		d->offset = offset;
	}
	if (!steps_left) {
		flow_error(d->flow, follower->ip, "the rest of the trace is left out");
		trace->failed = !log_warn(trace->log, trace->buffer,
					  "the trace stands for too many instructions to follow");
	}
}

void pt_decode(struct flow *flow)
{
	const struct perfbuf_event *event = aux_event(flow->trace->buffer);
	struct decoding d = { .flow = flow };
	struct pt_config config;

	pt_window_open(&d.window, flow->trace);
	pt_window_follow(&d.window, 0);
	config = pt_config_for(flow->trace->buffer, d.window.bytes, d.window.size);
	pt_follow_open(&d.follower, &config, read_code, flow);
	d.follower.blocks = flow->scene->blocks;
	d.scout = (struct pt_scout){ &d.window, &config };
	d.counts_cycles = event && (event->attr.config & PT_CONFIG_CYC);
	decode_steps(&d);
	pt_follow_close(&d.follower);
	pt_window_close(&d.window);
}
