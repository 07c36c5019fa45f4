/* SPDX-License-Identifier: GPL-2.0 */
/* What the kernel has noted of a fault, of another CPU at that time, or of a shutdown. */
#ifndef PERFBUF_STORY_NOTE_H
#define PERFBUF_STORY_NOTE_H

#include "util/util.h"

/* The strings are interned. */
struct frame {
	__u64 address, offset;
	const char *function;		/* NULL if the kernel had no name for it */
	const char *module;		/* or NULL */
};

struct note {
	struct perf_fault fault;
	__u32 flags;
	__u64 time, realtime;
	struct frame *frames;		/* innermost first */
	size_t nr_frames;
};

/* Whether @item is a record of the log of faults. If so, the caller frees @note->frames. */
bool note_read(struct note *note, const struct perfbuf_item *item);
/* What a frozen buffer knows, which is no stack */
struct note note_of_freeze(const struct perfbuf_buffer *buffer);
/* The innermost frame that is not merely reporting the fault or passing by, or NULL */
const struct frame *note_culprit(const struct note *note);

/* Such a task did not run at the time, so its CPU has nothing to tell of it. */
static inline bool note_is_of_task(const struct note *note)
{
	return note && (note->fault.kind == PERF_FAULT_HUNG_TASK ||
			note->fault.kind == PERF_FAULT_OOM_KILL);
}

static inline bool can_stop_a_machine(__u32 kind)
{
	return kind == PERF_FAULT_OOPS || kind == PERF_FAULT_SOFT_LOCKUP ||
	       kind == PERF_FAULT_HARD_LOCKUP || kind == PERF_FAULT_RCU_STALL ||
	       kind == PERF_FAULT_HUNG_TASK;
}

/* Of the faults that a machine can survive: 0 for the harmless, and 2 for an oops */
static inline int gravity(__u32 kind)
{
	return can_stop_a_machine(kind) + (kind == PERF_FAULT_OOPS);
}

static inline bool is_fault(__u32 kind)
{
	return kind < PERF_FAULT_BYSTANDER;
}

#endif /* PERFBUF_STORY_NOTE_H */
