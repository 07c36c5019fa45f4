/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Where a decoder is in its trace: the time, the task that runs, and so the code that an
 * address means. It makes whole branches of the addresses that the decoder finds.
 */
#ifndef PERFBUF_TRACE_FLOW_H
#define PERFBUF_TRACE_FLOW_H

#include "trace/fold.h"
#include "trace/history.h"

#define ERROR_NO_CODE	"the code is not to be had"

/* What the flows of one recording share */
struct scene {
	struct recording *recording;
	struct history *history;
	struct block_cache *blocks;
	/* Functions of the kernel's context switch, in their order; or 0 */
	__u64 switching_out, switch_to, switched_in;
};

/* A failure has been reported. The traces have been cut. */
bool scene_open(struct scene *scene, struct recording *recording);
void scene_close(struct scene *scene);
/* An empty string if it is not known */
const char *scene_task_name(const struct scene *scene, const struct trace *trace,
			    const struct branch *branch);

struct flow {
	struct scene *scene;
	struct trace *trace;
	struct fold fold;
	__u64 time;			/* 0 if the trace has none */
	size_t nr_changes;		/* of task, that have happened */
	size_t nr_changes_told;		/* likewise, as of the last branch */
	bool sees_switches;		/* the trace shows each one */
	bool in_doubt;			/* a switch may have been missed, so the task is unknown */
	__u64 doubt_until;		/* no earlier time can settle that */

	const struct mapping *mapping;	/* the last that was needed, until time or task change */
	const struct symbol *symbol;	/* of the kernel; the last that was found, or NULL */
	__u64 page_address;		/* of the last that was read from a process, or 0 */
	char page[4096];
};

void flow_start(struct flow *flow, struct scene *scene, struct trace *trace,
		const struct branch_sink *sink);
void flow_end(struct flow *flow);
void flow_set_time(struct flow *flow, __u64 time);
/* The decoder has passed over part of the trace, and goes on no later than the time @latest. */
void flow_skip(struct flow *flow, __u64 latest);
/* Up to @size bytes of the code at @address. Returns how many there are. */
size_t flow_read_code(struct flow *flow, void *to, __u64 address, size_t size);
/* @branch needs only its kind, its flags and its addresses. */
void flow_branch(struct flow *flow, struct branch branch);
void flow_error(struct flow *flow, __u64 address, const char *error);
void flow_gap(struct flow *flow, __u64 address);

#endif /* PERFBUF_TRACE_FLOW_H */
