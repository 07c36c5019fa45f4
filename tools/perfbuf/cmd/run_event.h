/* SPDX-License-Identifier: GPL-2.0 */
/* From an event, as the perf tool spells it, to its attributes. */
#ifndef PERFBUF_CMD_RUN_EVENT_H
#define PERFBUF_CMD_RUN_EVENT_H

#include "cmd/cmd.h"

#define PMU_DIRECTORY	"/sys/bus/event_source/devices"

enum run_kind {
	RUN_SAMPLES,
	RUN_INTEL_PT,
	RUN_INTEL_BTS,
	RUN_SYSCALLS,		/* a tracepoint that tells only of the task's own calls */
	RUN_TRACEPOINT,		/* any other */
};

struct run_event {
	const char *text;	/* as the user wrote it */
	struct perf_event_attr attr;
	enum run_kind kind;
	int fd;
	bool kernel_only;	/* it never fires in user mode */
	bool after_sleep;	/* it can fire between a sleep and the return to user mode */
};

static inline bool has_aux(const struct run_event *event)
{
	return event->kind == RUN_INTEL_PT || event->kind == RUN_INTEL_BTS;
}

bool pmu_type(const char *pmu, __u32 *type);
char *next_event(char **list);
void parse_event(struct run_event *event, const char *text);

#endif /* PERFBUF_CMD_RUN_EVENT_H */
