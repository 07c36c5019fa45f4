/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Unless its event excludes them, a host's trace has stretches of its guests, whose code and
 * clocks are not the host's. Make it the trace that a CPU writes if it is kept out of them.
 */
#ifndef PERFBUF_TRACE_PT_GUESTS_H
#define PERFBUF_TRACE_PT_GUESTS_H

#include "trace/trace.h"

/* No offset changes, since padding takes their place. */
void pt_drop_guests(struct trace *trace);

#endif /* PERFBUF_TRACE_PT_GUESTS_H */
