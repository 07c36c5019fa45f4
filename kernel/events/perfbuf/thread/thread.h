/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Events that give each thread a buffer of its own.
 *
 * Such a buffer has no file and is never mapped: readers get a copy, under
 * perf_thread::lock. So it can be replaced at any time that its event rests.
 *
 * Lock order:
 *
 *   exec_update_lock
 *     perf_event_context::mutex
 *       perf_thread::lock		(reclaim only tries this, and those under it)
 *         perf_event::mmap_mutex
 *           perf_held::lock
 */
#ifndef _PERFBUF_THREAD_THREAD_H
#define _PERFBUF_THREAD_THREAD_H

#include <linux/perf_event.h>
#include <linux/perf_thread.h>
#include <linux/timer.h>
#include <uapi/linux/perf_buffer_thread.h>

#include "../object.h"

#define PERF_HANDLED_MAX	3

/* What the threads that have inherited one event share. Fixed, but for the counts. */
struct perf_thread_set {
	refcount_t		refcount;	/* one for each perf_thread */
	atomic_t		nr_live;	/* those that have not exited */
	struct file		*file;		/* the event's, while there are any */
	atomic64_t		untraced;
	struct rcu_head		rcu;

	u64			id;
	kuid_t			owner;
	struct perf_access	access;		/* of a reader, beyond ptrace */
	struct perf_account	account;
	bool			pageable;

	int			nr_pages;
	int			nr_aux_pages;
	u64			(*clock)(void);

	/* From the first buffer, so that describing the others is a copy. */
	void			*control;
	void			*desc;
	size_t			desc_size;
	size_t			source_offset;	/* in @desc: the event's records */
};

struct perf_thread {
	refcount_t		refcount;
	struct perf_thread_set	*set;
	struct task_struct	*task;		/* valid while @event is */
	atomic_t		queued;		/* @work is */
	bool			needs_time;	/* in its trace; only the thread uses this */
	struct callback_head	work;
	struct rcu_head		rcu;
	struct perf_unmapped	*unmapped;	/* or NULL; see unmap.c */

	struct mutex		lock;		/* the rest */
	struct perf_event	*event;		/* NULL after the exit */
	struct perf_buffer	*rb;
	bool			untraced;	/* and counted in the set */
	u64			stopped_at;	/* by the thread itself; or 0 */
	struct perf_handled	*handled[PERF_HANDLED_MAX];	/* outermost first */
	unsigned int		nr_handled;	/* the others wait to be used again */

	/* If it is pageable */
	struct perf_resident	*resident;	/* with @rb */
	struct perf_unpinned	*unpinned;	/* in place of @rb */
	u64			nr_unpinned;
	u64			gap_begin;	/* it runs unpinned since; or 0 */
	struct timer_list	retry;		/* to end that */
	struct timer_list	spared;		/* pending while it counts as locked */
};

/* How the descriptor of a thread's buffer starts */
struct perf_thread_desc {
	struct perf_desc_head		head;
	struct perf_desc_wall_clock	wall;
	struct perf_desc_thread		thread;
};

static inline size_t perf_thread_desc_offset(const struct perf_thread_set *set)
{
	return (1UL + set->nr_pages + set->nr_aux_pages) << PAGE_SHIFT;
}

static inline size_t perf_thread_image_size(const struct perf_thread_set *set)
{
	return perf_thread_desc_offset(set) + PAGE_ALIGN(set->desc_size);
}

static inline void perf_thread_add_gap(struct perf_desc_gaps *gaps, u64 begin, u64 end, u32 state)
{
	gaps->gap[gaps->count++ % PERF_DESC_NR_GAPS] = (struct perf_desc_gap){ begin, end, state };
}

static inline bool perf_thread_is_callers(const struct perf_thread_set *set)
{
	return uid_eq(set->owner, current_euid()) ||
	       ns_capable_noaudit(&init_user_ns, CAP_PERFMON) ||
	       ns_capable_noaudit(&init_user_ns, CAP_SYS_ADMIN);
}

struct perf_thread *perf_thread_next(struct task_struct *task, struct perf_thread *prev);
struct perf_thread *perf_thread_get(struct perf_thread *t);
void perf_thread_put(struct perf_thread *t);
bool perf_thread_catch(struct perf_thread *t);
void perf_thread_set_untraced(struct perf_thread *t, bool untraced);
struct perf_buffer *perf_thread_alloc_buffer(struct perf_thread *t);
void perf_thread_free_buffer(struct perf_buffer *rb);
void perf_thread_connect(struct perf_thread *t, struct perf_buffer *rb);
void perf_thread_resume(struct perf_thread *t);
struct perf_buffer *perf_thread_take_buffer(struct perf_thread *t);
void perf_thread_put_buffer(struct perf_buffer *rb);
u32 perf_thread_why_not_in_core(const struct perf_thread_set *set);
int perf_thread_end_all(struct task_struct *task);

#endif /* _PERFBUF_THREAD_THREAD_H */
