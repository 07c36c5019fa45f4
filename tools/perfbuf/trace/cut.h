/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The trace of a CPU does not say which task ran. So it is cut to the time that the switch
 * records cover, and they also tell who was running where it resumes after a gap.
 */
#ifndef PERFBUF_TRACE_CUT_H
#define PERFBUF_TRACE_CUT_H

#include "trace/trace.h"

/* Which context-switch records a log has; the values are those of perf.data. */
enum switch_records { SWITCHES_NONE = 0, SWITCHES_OF_TASKS = 2, SWITCHES_OF_CPUS = 3 };

/*
 * Narrow @trace to what can be decoded, and list its changes of task. With @packets, keep
 * only about so many at its end. The kernel's text is not known before @text_known_from.
 * Returns whether anything is left.
 */
bool trace_cut(struct trace *trace, __u64 packets, __u64 text_known_from,
	       enum switch_records *switches);

#endif /* PERFBUF_TRACE_CUT_H */
