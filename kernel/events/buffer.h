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
 *             perf_held::desc_lock
 *
 * A path lookup can happen under perf_event_context::mutex, so that is never
 * taken with a perffs directory locked.
 */
#ifndef _KERNEL_EVENTS_BUFFER_H
#define _KERNEL_EVENTS_BUFFER_H

#include <linux/cred.h>
#include <linux/perf_event.h>
#include <linux/sizes.h>
#include <linux/xarray.h>

#include "internal.h"

#define PERF_BUFFER_MAX_SIZE	SZ_1G
#define PERF_DESC_MAX_SIZE	SZ_1M
#define PERF_PATH_SIZE		SZ_1K	/* for a reader after a crash */

/* The records that start every descriptor, and that change in place. */
struct perf_desc_head {
	struct perf_desc_buffer	buffer;
	struct perf_desc_clock	clock;
	struct perf_desc_gaps	gaps;
};

/* So does this one, but it is the same for all buffers of one clock. */
struct perf_desc_start {
	struct perf_desc_head		head;
	struct perf_desc_wall_clock	wall;
};

enum perf_payer { PERF_PAYER_KERNEL, PERF_PAYER_CREATOR, PERF_PAYER_READER };

/* Who pays for a buffer, or for a copy of one. */
struct perf_account {
	enum perf_payer		payer;
	struct user_struct	*user;		/* NULL: the kernel */
	unsigned long		limit;		/* on user->locked_vm */
	unsigned long		pages;
	unsigned long		max_events;	/* on user->perf_events */
	unsigned int		events;
	gfp_t			gfp;
};

/* perf_access::needs. The policies are those of perf_event_paranoid and the LSM. */
#define PERF_NEEDS_OPEN		BIT(PERF_SECURITY_OPEN)
#define PERF_NEEDS_CPU		BIT(PERF_SECURITY_CPU)
#define PERF_NEEDS_KERNEL	BIT(PERF_SECURITY_KERNEL)
#define PERF_NEEDS_TRACEPOINT	BIT(PERF_SECURITY_TRACEPOINT)
#define PERF_NEEDS_POLICIES	GENMASK(7, 0)
#define PERF_NEEDS_OWNER	BIT(8)		/* the opener's user, or one of the next two */
#define PERF_NEEDS_PTRACE	BIT(9)		/* CAP_SYS_PTRACE, or the next */
#define PERF_NEEDS_ANY_TASK	BIT(10)		/* CAP_PERFMON */
#define PERF_ACCESS_FINAL	BIT(11)		/* in an event: a buffer relies on it */

#define PERF_NEEDS_PRIVILEGE	(PERF_NEEDS_KERNEL | PERF_NEEDS_CPU)

/* Those that user space can ask for */
#define PERF_BUFFER_PUBLIC_FLAGS	(PERF_BUFFER_KEEP_OLDEST | PERF_BUFFER_SURVIVE)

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
	/* Optional: write through the caches. Any context. */
	void	(*flush)(void *start, size_t size);
};

struct perf_held {
	struct perf_buffer		*rb;
	struct perf_buffer_control	*control;
	const struct perf_page_source	*source;
	struct perf_mem_entry		*roster;	/* if it is meant to survive */
	int				cpu;
	bool				write_through;	/* it has a source, or is in the roster */
	bool				frozen;		/* written by another boot */

	bool				armed;		/* a reader may be asleep */
	u64				woken;		/* head at the last wakeup */
	struct irq_work			wakeup;
	wait_queue_head_t		waitq;

	struct mutex			state_mutex;	/* holding events back */

	struct mutex			lock;		/* from here to desc_pages */
	struct perf_account		account;
	struct perf_access		access;
	struct xarray			events;		/* those on event_list */
	unsigned int			pid_ns;		/* their inode number, or 0 */
	unsigned int			nr_sources;	/* events and direct writers */
	unsigned int			nr_readers;	/* open files */
	bool				has_direct;	/* a source is no event */
	bool				anonymous;	/* one lacks an identifier */
	bool				has_kernel;	/* PERF_DESC_KERNEL is there */
	bool				published;	/* the layout is final */
	bool				closed;		/* no more attaching */
	struct task_struct		*task;		/* the writer, if cpu is -1 */
	struct perf_event		*sole_event;	/* if it is not on event_list */
	int				aux_type;	/* the PMU that writes AUX */
	bool				aux_timed;
	u64				(*clock)(void);
	char				*filter;	/* the last that was described */
	u64				filter_id;
	unsigned int			nr_desc_pages;
	void				**desc_pages;

	raw_spinlock_t			desc_lock;	/* *desc, desc_seq, desc_size */
	struct perf_desc_head		*desc;
	unsigned int			wall_seen;	/* for perf_wall_clock_copy() */
	unsigned int			aux_epoch;

	const struct perf_buffer_ops	*ops;
	struct dentry			*dentry;	/* while it is linked */
	unsigned int			file_users;	/* its name and open files; i_lock */
	struct perf_table_entry		*table_entry;	/* from vmalloc() */
	struct list_head		entry;		/* in perf_buffers */
	union {
		struct callback_head	unlink_task_work;
		struct work_struct	unlink_work;
	};
	struct rcu_work			free_work;
};

/* A consistent view of the writer's counters. */
struct perf_position {
	u64	head;		/* bytes that are complete */
	u64	records;	/* in those bytes if @exact, else no fewer */
	bool	exact;
};

static inline local64_t *perf_counter(__u64 *field)
{
	return (local64_t *)field;
}

static inline u64 perf_held_head(struct perf_buffer *rb)
{
	return -(u64)local64_read(perf_counter(&rb->user_page->data_head));
}

static inline atomic_t *perf_held_state(struct perf_held *held)
{
	return (atomic_t *)&held->control->state;
}

static inline void perf_held_flush(struct perf_held *held, void *start, size_t size)
{
	if (held->source && held->source->flush)
		held->source->flush(start, size);
}

static inline void perf_access_free(struct perf_access *access)
{
	put_cred(access->opener);
	put_pid(access->process);
}

/* What a reader needs. Records that nobody has described could be anything. */
static inline struct perf_access perf_held_access(struct perf_held *held)
{
	struct perf_access access = held->access;

	if (!held->nr_sources)
		access.needs |= PERF_NEEDS_OPEN | PERF_NEEDS_PRIVILEGE;
	return access;
}

static inline struct perf_desc_wall_clock *perf_held_wall(struct perf_held *held)
{
	return &container_of(held->desc, struct perf_desc_start, head)->wall;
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
	return (perf_desc_pgoff(rb) + READ_ONCE(rb->held->nr_desc_pages)) << PAGE_SHIFT;
}

/* buffer_account.c */
int perf_account_open(struct perf_account *account, enum perf_payer payer);
int perf_account_open_like(struct perf_account *account, const struct perf_account *like);
int perf_account_charge(struct perf_account *account, unsigned long pages);
void perf_account_uncharge(struct perf_account *account, unsigned long pages);
int perf_account_add_event(struct perf_account *account);
void perf_account_del_event(struct perf_account *account);
void perf_account_close(struct perf_account *account);
int perf_account_realloc(struct perf_account *account, void **copy, size_t size);
unsigned long perf_account_total_pages(void);
unsigned long perf_account_max_pages(void);

/* buffer_clock.c */
int perf_wall_clock_start(struct work_struct *changed);
bool perf_wall_clock_copy(struct perf_desc_wall_clock *wall, int clockid, unsigned int *seen);

/* buffer_desc.c */
extern unsigned int perf_clock_epoch;

int perf_desc_init(struct perf_held *held);
void perf_desc_free(struct perf_held *held);
int perf_desc_add_page(struct perf_held *held);
int perf_desc_append(struct perf_held *held, const void *records, size_t size);
int perf_desc_add_source(struct perf_held *held, const struct perf_buffer_source *source,
			 u64 id, bool kernel);
int perf_desc_add_pmu_info(struct perf_held *held, struct perf_event *event);
int perf_desc_add_filter(struct perf_held *held, u64 id, const char *filter);
int perf_desc_add_pid_ns(struct perf_held *held, struct pid_namespace *ns);
void perf_desc_set_clock(struct perf_held *held, int clockid, u64 (*clock)(void));
void perf_desc_set_task(struct perf_held *held, struct pid_namespace *ns);
void perf_desc_refresh(struct perf_held *held);
void perf_desc_set_state(struct perf_held *held, u32 set, u32 clear, bool gap);
void perf_desc_aux_reset(struct perf_held *held);
void perf_desc_copy(struct perf_held *held, void *image);
unsigned int perf_desc_save(struct perf_held *held, struct perf_desc_head *desc);
void perf_desc_load(struct perf_held *held, const struct perf_desc_head *desc, unsigned int epoch);

/* buffer.c */
extern struct list_head perf_buffers;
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

/* buffer_write.c */
void perf_buffer_arm(struct perf_held *held);

/* buffer_aux.c */
bool perf_buffer_has_aux_writer(struct perf_buffer *rb);
int perf_buffer_alloc_aux_pages(struct perf_buffer *rb, int nr_pages);
int perf_buffer_aux_connect(struct perf_buffer *rb, struct perf_event *event);
void perf_buffer_aux_disconnect(struct perf_buffer *rb);

/* buffer_access.c */
void perf_access_add_event(struct perf_access *access, struct perf_event *event);
bool perf_access_exceeds(const struct perf_access *new, const struct perf_access *old);
void perf_held_raise_access(struct perf_held *held, const struct perf_access *access);
void perf_access_of_thread(struct perf_access *access, struct perf_event *event);
int perf_access_check(const struct perf_access *access);
int perf_buffer_add_reader(struct perf_buffer *rb);
void perf_buffer_del_reader(struct perf_buffer *rb);

/* buffer_state.c */
struct perf_event *perf_buffer_next_event(struct perf_buffer *rb, struct perf_event *prev);
void perf_event_follow_buffer(struct perf_event *event);
void perf_event_track(struct perf_event *event);
void perf_event_untrack(struct perf_event *event);
void __perf_buffer_set_state(struct perf_buffer *rb, u32 set, u32 clear);
void perf_buffer_end(struct perf_buffer *rb);

/* buffer_attach.c */
int perf_buffer_describe_event(struct perf_held *held, struct perf_event *event,
			       const struct perf_access *access);
int perf_event_attach_twin(struct perf_event *event, struct perf_buffer *rb, u64 id);

/* buffer_counter.c */
struct perf_buffer *perf_buffer_alloc_for(struct perf_event *event,
					  const struct perf_buffer_params *params);

/* buffer_read.c */
void perf_buffer_copy_rings(struct perf_buffer *rb, void *image);
ssize_t perf_buffer_snapshot(struct perf_buffer *rb, bool pause, struct perf_account *account,
			     void **image);
u64 perf_buffer_reader_position(struct perf_buffer_reader *reader);

/* thread.c */
int perf_thread_detach(struct file *file, const struct perf_event_detach *args);

/* buffer_table.c */
#ifdef CONFIG_PERF_BUFFER_TABLE
int perf_table_prepare(struct perf_held *held);
void perf_table_note_desc(struct perf_held *held);
void perf_table_set_name(struct perf_held *held, const char *path);
#else
static inline int perf_table_prepare(struct perf_held *held) { return 0; }
static inline void perf_table_note_desc(struct perf_held *held) { }
static inline void perf_table_set_name(struct perf_held *held, const char *path) { }
#endif

/* buffer_roster.c. All but the first do nothing for a buffer that is not in the roster. */
#ifdef CONFIG_PERF_BUFFER_MEM
void perf_roster_add(struct perf_held *held);
void perf_roster_describe(struct perf_held *held, const struct perf_buffer_source *source,
			  bool direct);
void perf_roster_set_name(struct perf_held *held, const char *path);
void perf_roster_count(struct perf_held *held);
void perf_roster_remove(struct perf_held *held);
#else
static inline void perf_roster_add(struct perf_held *held) { }
static inline void perf_roster_describe(struct perf_held *held,
					const struct perf_buffer_source *source, bool direct) { }
static inline void perf_roster_set_name(struct perf_held *held, const char *path) { }
static inline void perf_roster_count(struct perf_held *held) { }
static inline void perf_roster_remove(struct perf_held *held) { }
#endif

#endif /* _KERNEL_EVENTS_BUFFER_H */
