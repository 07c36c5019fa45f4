/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reads the timing packets of an Intel PT trace ahead of a follower. libipt tells only the
 * time of those that it has passed, which may be from before a gap.
 */
#ifndef PERFBUF_TRACE_PT_SCOUT_H
#define PERFBUF_TRACE_PT_SCOUT_H

#include "trace/pt_window.h"

/* What the packets before @offset say of the time */
struct pt_reading {
	size_t offset;
	size_t timing_end;		/* of the last TSC or MTC packet, ... */
	__u64 tsc;			/* ... and its time */
	bool by_mtc, in_psb;

	__u64 base, ticks;		/* the TSC at the last TMA's tick; the ticks since */
	__u32 ctc, ctc_bits;		/* the crystal's count, of which so many bits are known */
};

struct pt_scout {
	const struct pt_window *window;
	const struct pt_config *config;
	struct pt_reading reading;
	size_t checked_end;		/* MTCs before it were compared with a TSC, ... */
	__u64 jumped_to;		/* ... which had this value if they were far behind; or 0 */
};

/*
 * Each gives a TSC by which the CPU had come to the packet at @offset, or 0 if the trace has
 * none. That offset never goes back.
 */
__u64 pt_scout_next_tsc(struct pt_scout *scout, size_t offset);
/* The same, where any number of timing packets before @offset may be missing */
__u64 pt_scout_tsc_after_gap(struct pt_scout *scout, size_t offset);

#endif /* PERFBUF_TRACE_PT_SCOUT_H */
