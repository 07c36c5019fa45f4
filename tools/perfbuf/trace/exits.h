/* SPDX-License-Identifier: GPL-2.0 */
/* The names and the maps that the kernel has recorded of tasks as they exited. */
#ifndef PERFBUF_TRACE_EXITS_H
#define PERFBUF_TRACE_EXITS_H

#include "trace/task_map.h"

struct exit {
	__s32 pid, tid;
	__u64 time, age;
	const char *name;		/* interned; NULL for a map */
	struct task_map map;
};

/* This starts as zero. */
struct exits {
	struct exit *list;		/* by tid, and then by time */
	size_t nr;
};

static inline bool is_at_exit(const struct perfbuf_item *item)
{
	return item->record && item->record->misc & PERF_RECORD_MISC_AT_EXIT &&
	       (item->record->type == PERF_RECORD_COMM || item->record->type == PERF_RECORD_MMAP2);
}

/* Keep @item if it is such a record. Sort them after the last. */
void exits_add(struct exits *exits, const struct perfbuf_item *item);
void exits_sort(struct exits *exits);
/* The name of the task that had @tid at @time, which is 0 if it is not known; or NULL */
const struct exit *exits_find(const struct exits *exits, __s32 tid, __u64 time);
/* The next map of the same process, after its name or one of its maps; or NULL */
const struct exit *exits_next_map(const struct exits *exits, const struct exit *exit);

#endif /* PERFBUF_TRACE_EXITS_H */
