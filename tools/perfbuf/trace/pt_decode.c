// SPDX-License-Identifier: GPL-2.0
#include "trace/decode.h"
#include "trace/pt_follow.h"
#include "trace/pt_window.h"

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

void pt_decode(struct flow *flow)
{
	struct trace *trace = flow->trace;
	size_t size = trace->to - trace->from;
	__u64 steps_left = PT_STEPS_MAX(size), tsc = 0;
	struct pt_follower follower;
	struct pt_window window;
	struct pt_config config;
	struct pt_step step;
	int error;

	pt_window_open(&window, trace);
	pt_window_follow(&window, 0);
	config = pt_config_for(trace->buffer, window.bytes, size);
	pt_follow_open(&follower, &config, read_code, flow);
	follower.blocks = flow->scene->blocks;
	while ((error = pt_follow_step(&follower, &step)) != -pte_eos && --steps_left) {
		pt_window_follow(&window, MAX(follower.synced_to, pt_follow_tell(&follower)));
		if (follower.tsc != tsc)
			flow_set_time(flow, pt_time_at(&trace->buffer->clock, follower.tsc));
		tsc = follower.tsc;
		if (error == -pte_overflow)
			flow_gap(flow, step.branch.from.address);
		else if (error)
			flow_error(flow, step.branch.from.address, error_text(-error));
		else if (step.branch.kind != BRANCH_NONE || step.branch.starts || step.branch.ends)
			flow_branch(flow, step.branch);
	}
	if (!steps_left) {
		flow_error(flow, follower.ip, "the rest of the trace is left out");
		trace->failed = !log_warn(trace->log, trace->buffer,
					  "the trace stands for too many instructions to follow");
	}
	pt_follow_close(&follower);
	pt_window_close(&window);
}
