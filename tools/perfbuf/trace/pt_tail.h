/* SPDX-License-Identifier: GPL-2.0 */
/* The end of an Intel PT trace: how far back it starts, and how far a doubtful one goes on. */
#ifndef PERFBUF_TRACE_PT_TAIL_H
#define PERFBUF_TRACE_PT_TAIL_H

#include "code/text.h"
#include "trace/trace.h"

/* The last PSB of @trace that has about @packets of branches after it, and any freeze. */
__u64 pt_tail_start(struct trace *trace, __u64 packets);
/* For a trace that was cut at any byte: the end of its last packet that needs no other. */
__u64 pt_whole_end(struct trace *trace);
/* Where a wrapped trace with no clean stop ends. That may be short of its aux->size. */
__u64 pt_confirm_end(struct trace *trace, struct text *text);

#endif /* PERFBUF_TRACE_PT_TAIL_H */
