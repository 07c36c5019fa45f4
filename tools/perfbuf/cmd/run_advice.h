/* SPDX-License-Identifier: GPL-2.0 */
/* Why a command cannot be traced, or would leave no trace, and what to do about it. */
#ifndef PERFBUF_CMD_RUN_ADVICE_H
#define PERFBUF_CMD_RUN_ADVICE_H

#include "cmd/run_event.h"

/* A @tid or a @pid of 0 is the caller. */
int open_on_thread(struct perf_event_attr *attr, __s32 tid);
void check_recorder(void);
void __noreturn die_no_pmu(const char *pmu);
void __noreturn die_opening(const struct run_event *event, int error);
void __noreturn die_detaching(const struct run_event *event,
			      const struct perf_event_detach *detach, int error);
void warn_of_event(const struct run_event *event);
void warn_of_no_core(__s32 pid);

#endif /* PERFBUF_CMD_RUN_ADVICE_H */
