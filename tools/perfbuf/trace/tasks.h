/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The names and maps that a log lacks, because they are older than it or were overwritten.
 * They come from the records of exits, from /proc or from a dump, for just the tasks that the
 * log mentions, and are dated so that the log's own records override them. None of those says
 * anything about a task before its last exec.
 */
#ifndef PERFBUF_TRACE_TASKS_H
#define PERFBUF_TRACE_TASKS_H

#include "source/log.h"
#include "trace/task_map.h"

/* It is told what is found. A @time of 0 is before every record. A name may be empty. */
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
/*
 * Whether @item is to be left out: it is told in another way, or a record that has been lost
 * may have overridden it, so that it would give one program's name to the samples of another.
 */
bool tasks_withhold(const struct tasks *tasks, const struct perfbuf_item *item);

/* Whether the events of @buffer record names, maps or forks */
bool has_tasks(const struct perfbuf_buffer *buffer);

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
