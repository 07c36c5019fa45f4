/* SPDX-License-Identifier: GPL-2.0 */
/* The time in an Intel PT trace. */
#ifndef PERFBUF_TRACE_PT_CLOCK_H
#define PERFBUF_TRACE_PT_CLOCK_H

#include "trace/pt.h"

/*
 * libipt's instruction decoder reads ahead to the next event and reports the time of that,
 * which on an idle CPU is much later. It also has to start afresh after an error, and then
 * knows no time. So this follows it through the packets, and tells the time of each.
 */
struct pt_clock {
	struct pt_query_decoder *decoder;
	int status;
	bool ahead;			/* by the end of tracing that the last branch caused */
};

void pt_clock_open(struct pt_clock *clock, const struct pt_config *config);
void pt_clock_close(struct pt_clock *clock);
/* The offset of the first packet that it has not used */
size_t pt_clock_tell(const struct pt_clock *clock);
bool pt_clock_has_ended(const struct pt_clock *clock);
/* The TSC at the last packet that it has used, or 0 */
__u64 pt_clock_tsc(const struct pt_clock *clock);

/* Start at the PSB at @offset. */
void pt_clock_start(struct pt_clock *clock, size_t offset);
/* Use the packet of a branch, which is a TNT bit or a TIP. Returns whether it was taken. */
bool pt_clock_pass_branch(struct pt_clock *clock);
void pt_clock_pass_event(struct pt_clock *clock, enum pt_event_type type);
/* Use all packets before @offset. Returns false if one is bad. */
bool pt_clock_skip_to(struct pt_clock *clock, size_t offset);

#endif /* PERFBUF_TRACE_PT_CLOCK_H */
