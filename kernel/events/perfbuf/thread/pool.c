// SPDX-License-Identifier: GPL-2.0
/*
 * Which of a user's pageable buffers are pinned.
 *
 * A thread pins its own on the way to user mode, where it can sleep and has not
 * yet made a branch. Over the user's budget, it first unpins that of a thread which
 * has not run lately, and leaves that thread a task work. So the scheduler has no
 * part in this, and a thread that keeps its buffer pays nothing at a switch.
 *
 * Nobody waits for another thread's buffer, and reclaim waits for nothing here.
 */
#include <linux/sched/signal.h>
#include <linux/sched/user.h>
#include <linux/semaphore.h>
#include <linux/shrinker.h>
#include <linux/slab.h>
#include <linux/sysctl.h>

#include "../object.h"
#include "pool.h"
#include "shmem.h"
#include "thread.h"

#define PERF_PIN_RETRY	(HZ / 10)

struct perf_pool {
	struct list_head	entry;		/* in perf_pools */
	refcount_t		refcount;
	kuid_t			uid;

	/*
	 * Pinning can sleep. Without a bound on how many are at it, threads that
	 * wake together would each take pages before any could give some back.
	 */
	struct semaphore	movers;

	spinlock_t		lock;		/* the rest */
	struct list_head	pinned;
	unsigned int		nr;		/* those, and those about to be */
};

static LIST_HEAD(perf_pools);
static DEFINE_SPINLOCK(perf_pools_lock);

static int sysctl_perf_event_pinned_per_cpu = 2;
static atomic_long_t perf_pinned_pages;		/* in all pools */
static atomic_long_t perf_wanted_pages;		/* by reclaim */

/* The current user's. */
struct perf_pool *perf_pool_get(void)
{
	struct perf_pool *pool, *new = kzalloc(sizeof(*new), GFP_KERNEL);

	if (!new)
		return ERR_PTR(-ENOMEM);

	refcount_set(&new->refcount, 1);
	new->uid = current_uid();
	sema_init(&new->movers, num_online_cpus());
	spin_lock_init(&new->lock);
	INIT_LIST_HEAD(&new->pinned);

	spin_lock(&perf_pools_lock);
	list_for_each_entry(pool, &perf_pools, entry) {
		if (uid_eq(pool->uid, new->uid)) {
			refcount_inc(&pool->refcount);
			spin_unlock(&perf_pools_lock);
			kfree(new);
			return pool;
		}
	}
	list_add(&new->entry, &perf_pools);
	spin_unlock(&perf_pools_lock);
	return new;
}

void perf_pool_put(struct perf_pool *pool)
{
	if (refcount_dec_and_lock(&pool->refcount, &perf_pools_lock)) {
		list_del(&pool->entry);
		spin_unlock(&perf_pools_lock);
		kfree(pool);
	}
}

static long thread_pages(struct perf_thread *t)
{
	return perf_thread_image_size(t->set) >> PAGE_SHIFT;
}

static unsigned long task_switches(struct task_struct *task)
{
	return READ_ONCE(task->nvcsw) + READ_ONCE(task->nivcsw);
}

static void pool_remove(struct perf_thread *t)
{
	struct perf_pool *pool = t->set->pool;

	spin_lock(&pool->lock);
	if (!list_empty(&t->pool_entry)) {
		list_del_init(&t->pool_entry);
		WRITE_ONCE(pool->nr, pool->nr - 1);
		atomic_long_sub(thread_pages(t), &perf_pinned_pages);
	}
	spin_unlock(&pool->lock);
}

/* The higher, the later the thread is likely to want its buffer. 0: not at all. */
enum perf_idleness { PERF_IN_USE, PERF_RUNNABLE, PERF_ASLEEP, PERF_LONG_ASLEEP };

static enum perf_idleness idleness(struct perf_thread *t)
{
	unsigned long before = t->switches;

	t->switches = task_switches(t->task);

	if (t->arriving || t->leaving || t->task == current || task_curr(t->task))
		return PERF_IN_USE;
	if (task_is_running(t->task))
		return PERF_RUNNABLE;
	return t->switches == before ? PERF_LONG_ASLEEP : PERF_ASLEEP;
}

/* The list goes round like the hand of a clock. */
static struct perf_thread *claim_idlest(struct perf_pool *pool, enum perf_idleness least)
{
	struct perf_thread *t, *idlest = NULL;

	spin_lock(&pool->lock);
	list_for_each_entry(t, &pool->pinned, pool_entry) {
		enum perf_idleness level = idleness(t);

		if (level < least)
			continue;
		idlest = t;
		if (level == PERF_LONG_ASLEEP)
			break;
		least = level + 1;
	}

	if (idlest) {
		list_rotate_to_front(&idlest->pool_entry, &pool->pinned);
		list_move_tail(&idlest->pool_entry, &pool->pinned);
		perf_thread_get(idlest)->leaving = true;
	}
	spin_unlock(&pool->lock);
	return idlest;
}

/* Returns the pages that it has freed, which can be 0, or -ENOENT if all are in use. */
static long unpin_one(struct perf_pool *pool, enum perf_idleness least)
{
	struct perf_thread *t = claim_idlest(pool, least);
	long pages = 0;

	if (!t)
		return -ENOENT;

	if (mutex_trylock(&t->lock)) {
		if (t->rb && !perf_thread_unpin(t)) {
			pool_remove(t);
			pages = thread_pages(t);
		}
		mutex_unlock(&t->lock);
	}

	spin_lock(&pool->lock);
	t->leaving = false;
	spin_unlock(&pool->lock);
	perf_thread_put(t);
	return pages;
}

static bool over_budget(struct perf_pool *pool)
{
	return READ_ONCE(pool->nr) >
	       (u64)READ_ONCE(sysctl_perf_event_pinned_per_cpu) * num_online_cpus();
}

/* The budget gives way to threads that are running. RLIMIT_MEMLOCK does not. */
int perf_pool_pin(struct perf_thread *t)
{
	struct perf_pool *pool = t->set->pool;
	unsigned int tries, spare;
	int err;

	spin_lock(&pool->lock);
	spare = pool->nr;
	WRITE_ONCE(pool->nr, pool->nr + 1);
	spin_unlock(&pool->lock);

	for (tries = spare; tries && over_budget(pool); tries--) {
		if (fatal_signal_pending(current) || unpin_one(pool, PERF_RUNNABLE) < 0)
			break;
	}

	do {
		err = perf_thread_pin(t);
	} while ((err == -EPERM || err == -EDQUOT) && spare-- &&
		 unpin_one(pool, PERF_RUNNABLE) >= 0);

	spin_lock(&pool->lock);
	if (err) {
		WRITE_ONCE(pool->nr, pool->nr - 1);
	} else {
		t->switches = task_switches(t->task);
		list_add_tail(&t->pool_entry, &pool->pinned);
		atomic_long_add(thread_pages(t), &perf_pinned_pages);
	}
	spin_unlock(&pool->lock);
	return err;
}

static void pin_or_run_on(struct perf_thread *t)
{
	if (!t->event || t->rb)
		return;

	/* So that nobody takes the timer's work for queued, before it is. */
	timer_delete_sync(&t->retry);

	if (!perf_pool_pin(t) || fatal_signal_pending(current))
		return;

	perf_thread_set_untraced(t, !t->unpinned);
	t->gap_begin = t->gap_begin ?: t->set->clock();
}

/* Not one that another thread has unpinned meanwhile: its work is queued. */
static void retry_later(struct perf_thread *t)
{
	if (t->event && t->gap_begin)
		mod_timer(&t->retry, jiffies + PERF_PIN_RETRY);
}

static void for_own_buffers(struct perf_pool *pool, void (*action)(struct perf_thread *t))
{
	struct perf_thread *t = NULL;

	while ((t = perf_thread_next(current, t))) {
		if (t->set->pool != pool || mutex_lock_killable(&t->lock))
			continue;
		action(t);
		mutex_unlock(&t->lock);
	}
}

static void set_arriving(struct perf_pool *pool, bool arriving)
{
	struct perf_thread *t = NULL;

	while ((t = perf_thread_next(current, t))) {
		if (t->set->pool != pool)
			continue;
		spin_lock(&pool->lock);
		t->arriving = arriving;
		spin_unlock(&pool->lock);
	}
}

/* All of them in one turn, or one could be lost while waiting for the next. */
void perf_pool_pin_current(struct perf_pool *pool)
{
	/* A thread that is killed for a core dump leaves its buffers where they are. */
	if (fatal_signal_pending(current) || down_killable(&pool->movers))
		return;

	set_arriving(pool, true);
	for_own_buffers(pool, pin_or_run_on);

	/* Only now, or slow failures would keep the thread here for as long as they last. */
	for_own_buffers(pool, retry_later);
	set_arriving(pool, false);

	up(&pool->movers);
}

/* The thread has no more use for what it has recorded. */
void perf_pool_forget(struct perf_thread *t)
{
	lockdep_assert_held(&t->lock);

	timer_delete_sync(&t->retry);
	pool_remove(t);
	perf_thread_free_unpinned(t);
	t->gap_begin = 0;
	t->nr_unpinned = 0;
}

/* Each user in turn. */
static struct perf_pool *next_pool(void)
{
	struct perf_pool *pool;

	spin_lock(&perf_pools_lock);
	pool = list_first_entry_or_null(&perf_pools, struct perf_pool, entry);
	if (pool) {
		list_move_tail(&pool->entry, &perf_pools);
		refcount_inc(&pool->refcount);
	}
	spin_unlock(&perf_pools_lock);
	return pool;
}

static void perf_pool_reclaim(struct work_struct *work)
{
	long wanted = atomic_long_xchg(&perf_wanted_pages, 0), freed;
	unsigned int pools, tries;
	struct perf_pool *pool;

	spin_lock(&perf_pools_lock);
	pools = list_count_nodes(&perf_pools);
	spin_unlock(&perf_pools_lock);

	while (wanted > 0 && pools-- && (pool = next_pool())) {
		for (tries = READ_ONCE(pool->nr); tries && wanted > 0; tries--) {
			freed = unpin_one(pool, PERF_ASLEEP);
			if (freed < 0)
				break;
			wanted -= freed;
		}
		perf_pool_put(pool);
	}
}

static DECLARE_WORK(perf_pool_reclaim_work, perf_pool_reclaim);

static unsigned long perf_pool_count(struct shrinker *shrinker, struct shrink_control *sc)
{
	return atomic_long_read(&perf_pinned_pages);
}

/* Unpinning allocates, so reclaim only asks for it. */
static unsigned long perf_pool_scan(struct shrinker *shrinker, struct shrink_control *sc)
{
	atomic_long_add(sc->nr_to_scan, &perf_wanted_pages);
	queue_work(system_freezable_wq, &perf_pool_reclaim_work);
	return 0;
}

static struct ctl_table perf_pool_sysctls[] = {
	{
		.procname	= "perf_event_pinned_per_cpu",
		.data		= &sysctl_perf_event_pinned_per_cpu,
		.maxlen		= sizeof(sysctl_perf_event_pinned_per_cpu),
		.mode		= 0644,
		.proc_handler	= proc_dointvec_minmax,
		.extra1		= SYSCTL_ZERO,
	},
};

static int __init perf_pool_init(void)
{
	struct shrinker *shrinker = shrinker_alloc(0, "perf-threads");

	register_sysctl_init("kernel", perf_pool_sysctls);
	if (!shrinker)
		return -ENOMEM;

	shrinker->count_objects = perf_pool_count;
	shrinker->scan_objects = perf_pool_scan;
	shrinker_register(shrinker);
	return 0;
}
subsys_initcall(perf_pool_init);
