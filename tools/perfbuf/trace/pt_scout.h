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

/* The MTC packets end, and the next TSC packet is much later. */
struct pt_jump {
	__u64 from;			/* a TSC well after the last MTC; 0 if there is no jump */
	__u64 to;			/* 0 if the trace ends first */
	bool may_be_sleep;
};

struct pt_scout {
	const struct pt_window *window;
	const struct pt_config *config;
	struct pt_reading reading;
	struct pt_jump jump;		/* of the MTC packets ... */
	size_t jump_end;		/* ... before this offset */
};

/*
 * The TSC of the first timing packet that ends after @offset, or 0 if there is none.
 * That offset never goes back.
 */
__u64 pt_scout_next_tsc(struct pt_scout *scout, size_t offset);
/* The count in an MTC packet wraps, so a long gap before that one shows only as a jump. */
const struct pt_jump *pt_scout_next_jump(struct pt_scout *scout);

#endif /* PERFBUF_TRACE_PT_SCOUT_H */
