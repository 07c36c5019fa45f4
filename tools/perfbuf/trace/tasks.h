/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The names and maps that a log lacks, because they are older than it or were overwritten.
 * They come from /proc or a dump, for just the tasks that the log mentions, and are dated
 * so that the log's own records override them. /proc says nothing about a task before
 * its last exec.
 */
#ifndef PERFBUF_TRACE_TASKS_H
#define PERFBUF_TRACE_TASKS_H

#include "source/log.h"

struct task_map {
	__u64 start, size, offset;
	__u32 major, minor;
	__u64 inode;
	__u32 prot, flags;
	const char *path;
};

/* It is told what has been found. A @time of 0 is before every record. */
struct task_sink {
	void (*name)(void *context, __s32 pid, __s32 tid, __u64 time, const char *name);
	void (*map)(void *context, __s32 pid, __u64 time, const struct task_map *map);
	void *context;
};

struct tasks;

/* Returns NULL after a failure, which has been reported. */
struct tasks *tasks_new(const struct perfbuf_log *log, const struct task_sink *sink);
void tasks_free(struct tasks *tasks);

/* Call these before and after each record of the log, in the order of time. */
void tasks_introduce(struct tasks *tasks, const struct perfbuf_item *item);
void tasks_complete(struct tasks *tasks, const struct perfbuf_item *item);

/* The number in /proc of the log's task @id, or -1 if it is not to be found there. */
__s32 tasks_find_in_proc(const struct tasks *tasks, __s32 id);

/* A core or a live process brings its own names and maps, which are the only ones used. */
bool has_own_maps(const struct perfbuf_log *log);

/* How the bodies of some records start */
struct task_pair {
	__s32 pid, tid;
};

struct fork_body {
	__s32 pid, ppid, tid, ptid;
};

#endif /* PERFBUF_TRACE_TASKS_H */
