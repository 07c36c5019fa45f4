/* SPDX-License-Identifier: GPL-2.0 */
/* One map of a task, as a record or a line in /proc gives it. */
#ifndef PERFBUF_TRACE_TASK_MAP_H
#define PERFBUF_TRACE_TASK_MAP_H

#include "util/util.h"

#define MAP_ID_MAX	20

/* The body of a PERF_RECORD_MMAP2. That of a PERF_RECORD_MMAP ends after @offset. */
struct map_body {
	__s32 pid, tid;
	__u64 start, size, offset;
	union {
		struct {
			__u32 major, minor;
			__u64 inode, generation;
		};
		struct {
			__u8 id_size, reserved[3], id[MAP_ID_MAX];
		};
	};
	__u32 prot, flags;
};

struct task_map {
	struct map_body body;
	bool has_id, is_code;
	const char *path;		/* interned */
};

/* These return whether it is a map. */
bool task_map_of_record(struct task_map *map, __s32 *pid, const struct perfbuf_item *item);
bool task_map_of_line(struct task_map *map, const char *line);

#endif /* PERFBUF_TRACE_TASK_MAP_H */
