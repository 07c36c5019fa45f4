/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Held buffers: perf buffers that exist without a mapping or an event.
 *
 * User space can never write a page of one, not even the control page, so the
 * writer keeps its counters there and nowhere else.
 *
 * Lock order:
 *
 *   perf_held::state_mutex		perffs i_rwsem
 *     perf_event_context::mutex	  perf_held::lock
 *       mmap_lock
 *         perf_event::mmap_mutex
 *           perf_held::lock
 *             perf_buffer::event_lock
 *             the lock of perf_held::events
 *             perf_held::desc.lock
 *
 * A path lookup can happen under perf_event_context::mutex, so that is never
 * taken with a perffs directory locked.
 */
#ifndef _PERFBUF_OBJECT_H
#define _PERFBUF_OBJECT_H

#include <linux/perf_event.h>
#include <linux/perf_mem_arch.h>
#include <linux/sizes.h>
#include <linux/xarray.h>

#include "../internal.h"
#include "access.h"
#include "account.h"
#include "desc.h"

#define PERF_BUFFER_MAX_SIZE	SZ_1G
#define PERF_DESC_MAX_SIZE	SZ_1M
#define PERF_PATH_SIZE		SZ_1K	/* for a reader after a crash */

/* Those that user space can ask for */
#define PERF_BUFFER_PUBLIC_FLAGS \
	(PERF_BUFFER_KEEP_OLDEST | PERF_BUFFER_SURVIVE | PERF_BUFFER_FREEZES)

/* In perf_held::events: it is not the twin of another, with the same id and opener. */
#define PERF_EVENT_DISTINCT	XA_MARK_1

enum perf_part { PERF_PART_CONTROL, PERF_PART_DATA, PERF_PART_AUX, PERF_PART_DESC };

struct perf_held;

/*
 * Zeroed pages from somewhere else than rb_alloc(). The control page is the
 * first to come and the last to go.
 */
struct perf_page_source {
	int	(*alloc)(struct perf_held *held, enum perf_part part, void **pages,
			 unsigned int nr);
	void	(*free)(struct perf_held *held, enum perf_part part, void **pages,
			unsigned int nr);

	/* Optional: the buffer's path in perffs, or NULL. Atomic context. */
	void	(*set_name)(struct perf_held *held, const char *path);
	/* Optional: the capabilities that a reader needs. */
	void	(*set_caps)(struct perf_held *held, kernel_cap_t caps);
};

/* How the writer wakes readers. See write.c for the barriers. */
struct perf_held_wakeup {
	bool			armed;		/* a reader may be asleep */
	u64			head;		/* at the last wakeup */
	struct irq_work		work;
	wait_queue_head_t	waitq;
};

/* For a buffer in RAM that survives a reset. See flush.c. */
struct perf_held_flush {
	struct perf_mem_marks	*marks;		/* NULL for any other */
	unsigned long		jiffy;
	unsigned int		nr_prompt;	/* records of that jiffy that were not batched */
	bool			due;		/* when the write that is under way ends */
	struct hlist_node	entry;
};

/* What the events and direct writers have in common. Under perf_held::lock. */
struct perf_held_sources {
	unsigned int		nr;
	bool			has_direct;	/* one is no event */
	bool			anonymous;	/* one lacks an identifier */
	bool			aux_timed;
	int			aux_type;	/* the PMU that writes AUX */
	unsigned int		pid_ns;		/* their inode number, or 0 */
	u64			(*clock)(void);
};

/* The descriptor. It grows under perf_held::lock. */
struct perf_held_desc {
	void			**pages;
	unsigned int		nr_pages;
	bool			has_kernel;	/* PERF_DESC_KERNEL is there */
	char			*filter;	/* the last that was described */
	u64			filter_id;

	raw_spinlock_t		lock;		/* the rest, desc_seq and desc_size */
	struct perf_desc_head	*head;
	unsigned int		wall_seen;	/* for perf_wall_clock_copy() */
	unsigned int		aux_epoch;
};

/* The buffer's file in perffs */
struct perf_held_file {
	const struct perf_buffer_ops	*ops;
	struct dentry			*dentry;	/* while it is linked */
	unsigned int			users;		/* its name and open files; i_lock */
	struct perf_table_entry		*table_entry;	/* from vmalloc() */
	union {
		struct callback_head	unlink_task_work;
		struct work_struct	unlink_work;
	};
};

struct perf_held {
	struct perf_buffer		*rb;
	struct perf_buffer_control	*control;
	const struct perf_page_source	*source;
	struct perf_mem_entry		*roster;	/* if it is meant to survive */
	u64				created;	/* by ktime_get_ns() */
	int				cpu;
	bool				write_through;	/* it is meant to survive */
	bool				aux_contiguous;	/* for a source: aligned to its size, too */
	bool				rescued;	/* written by another boot */
	struct perf_held_wakeup		wakeup;
	struct perf_held_flush		flush;

	struct mutex			state_mutex;	/* holding events back */

	struct mutex			lock;		/* from here to sources */
	struct perf_account		account;
	struct perf_access		access;
	struct xarray			events;		/* those on event_list */
	unsigned int			nr_readers;	/* open files */
	bool				published;	/* the layout is final */
	bool				closed;		/* no more attaching */
	struct task_struct		*task;		/* the writer, if cpu is -1 */
	struct perf_event		*sole_event;	/* if it is not on event_list */
	struct perf_held_sources	sources;

	struct perf_held_desc		desc;
	struct perf_held_file		file;
	struct list_head		entry;		/* in perf_buffers */
	struct hlist_node		freezable;	/* in perf_freezable_buffers */
	struct rcu_work			free_work;
};

static inline local64_t *perf_counter(__u64 *field)
{
	return (local64_t *)field;
}

static inline u64 perf_counter_read(__u64 *field)
{
	return local64_read(perf_counter(field));
}

static inline u64 perf_held_head(struct perf_buffer *rb)
{
	return -(u64)local64_read(perf_counter(&rb->user_page->data_head));
}

static inline atomic_t *perf_held_state(struct perf_held *held)
{
	return (atomic_t *)&held->control->state;
}

static inline struct perf_buffer_freeze *perf_held_freeze(struct perf_held *held)
{
	return (void *)held->rb->user_page + PERF_BUFFER_FREEZE_OFFSET;
}

/* What a reader needs. Records that nobody has described could be anything. */
static inline struct perf_access perf_held_access(struct perf_held *held)
{
	struct perf_access access = held->access;

	if (!held->sources.nr)
		access.needs |= PERF_NEEDS_OPEN | PERF_NEEDS_PRIVILEGE;
	return access;
}

static inline struct perf_desc_wall_clock *perf_held_wall(struct perf_held *held)
{
	return &container_of(held->desc.head, struct perf_desc_start, head)->wall;
}

/* It has been released, or has lost its PMU. Then event->pmu may be NULL. */
static inline bool perf_event_is_gone(struct perf_event *event)
{
	return READ_ONCE(event->state) < PERF_EVENT_STATE_EXIT;
}

/* Pages in front of the descriptor */
static inline unsigned long perf_desc_pgoff(struct perf_buffer *rb)
{
	return 1 + data_page_nr(rb) + rb->aux_nr_pages;
}

static inline size_t perf_image_size(struct perf_buffer *rb)
{
	return (perf_desc_pgoff(rb) + READ_ONCE(rb->held->desc.nr_pages)) << PAGE_SHIFT;
}

extern struct list_head perf_buffers;
extern struct hlist_head perf_freezable_buffers;
extern const struct perf_page_source *perf_surviving_source;

struct perf_buffer *__perf_buffer_alloc(int nr_pages, long watermark, int cpu, int flags,
					const struct perf_page_source *source);
struct perf_buffer *perf_buffer_alloc_private(int nr_pages, const struct perf_account *payer,
					      struct perf_event *event);
void perf_buffer_free_aux_pages(struct perf_buffer *rb);
void perf_buffer_wait_freed(void);
int perf_buffer_check_pages(long nr_pages);
void perf_buffer_set_cpu_online(int cpu, bool online);
struct page *perf_buffer_page(struct perf_buffer *rb, unsigned long pgoff);

#endif /* _PERFBUF_OBJECT_H */
