/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERFBUF_RUN_H
#define PERFBUF_RUN_H

#include "main.h"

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

/* run_event.c */
char *read_line(const char *path);
bool pmu_type(const char *pmu, __u32 *type);
char *next_event(char **list);
void parse_event(struct run_event *event, const char *text);

/* run_advice.c */
int open_on_self(struct perf_event_attr *attr);
void check_recorder(void);
void __noreturn die_no_pmu(const char *pmu);
void __noreturn die_opening(const struct run_event *event, int error);
void __noreturn die_detaching(const struct run_event *event,
			      const struct perf_event_detach *detach, int error);
void warn_of_event(const struct run_event *event);
void warn_of_no_core(void);

#endif /* PERFBUF_RUN_H */
