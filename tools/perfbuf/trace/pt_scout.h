/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A second reader of an Intel PT trace, which goes ahead of a follower to the next timing
 * packet. A follower knows only the time of the last one, which may be from before a gap.
 */
#ifndef PERFBUF_TRACE_PT_SCOUT_H
#define PERFBUF_TRACE_PT_SCOUT_H

#include "trace/pt_follow.h"

struct pt_scout {
	struct pt_follower ahead;	/* it has no code, so it only passes the packets */
	size_t timing_end;		/* of the packet that it found last */
	__u64 tsc;			/* at that packet */
};

void pt_scout_open(struct pt_scout *scout, const struct pt_config *config);
void pt_scout_close(struct pt_scout *scout);
/*
 * A TSC by which the CPU had come to where @follower is, or 0 if the trace tells of none.
 * The bytes before the offset @oldest are gone.
 */
__u64 pt_scout_next_tsc(struct pt_scout *scout, const struct pt_follower *follower, size_t oldest);

#endif /* PERFBUF_TRACE_PT_SCOUT_H */
