// SPDX-License-Identifier: GPL-2.0
/*
 * Pageable buffers stay where they are until memory is short. They are charged to the
 * thread's memory cgroup, and are on a list of that cgroup's, like its dentries.
 *
 * Reclaim moves the buffer of a thread that has not run lately to shmem, and leaves the
 * thread a task work. That gets it a buffer again on its way to user mode, where it can
 * sleep and has not yet made a branch. So the scheduler has no part in this.
 *
 * The buffer of a running thread is spared if it fits the user's RLIMIT_MEMLOCK. That is
 * the only time that it is unreclaimable, and so the only time that it is counted there. If
 * it does not fit, the same task work makes the thread give it up.
 *
 * Reclaim only tries locks, since their holders allocate.
 */
#include <linux/list_lru.h>
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/shrinker.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "../object.h"
#include "reclaim.h"
#include "shmem.h"
#include "thread.h"

#define PERF_RETRY_AFTER	(HZ / 10)
#define PERF_SPARED_FOR		HZ
/* How often reclaim passes over a thread for having run lately. That is not counted anywhere. */
#define PERF_CHANCES		2

/* It is allocated with the buffer, so that both are of the same cgroup and node. */
struct perf_resident {
	struct list_head	entry;
	struct perf_thread	*t;
	unsigned long		switches;	/* the task's, when reclaim last looked */
	unsigned int		passed_over;
	bool			recalled;	/* the thread is to give it up itself */
};

static struct kmem_cache *perf_resident_cache __ro_after_init;
static struct list_lru perf_residents;
static atomic_long_t perf_nr_residents, perf_resident_pages;

static unsigned long thread_pages(struct perf_thread *t)
{
	return perf_thread_image_size(t->set) >> PAGE_SHIFT;
}

static void retry_fn(struct timer_list *timer)
{
	perf_thread_catch(container_of(timer, struct perf_thread, retry));
}

static void unspare_fn(struct timer_list *timer)
{
	struct perf_thread *t = container_of(timer, struct perf_thread, spared);

	perf_account_unlock(&t->set->account, thread_pages(t));
}

void perf_pageable_init(struct perf_thread *t)
{
	timer_setup(&t->retry, retry_fn, 0);
	timer_setup(&t->spared, unspare_fn, 0);
}

/* Whoever does the work, the thread pays. A task has its mm for as long as it has its events. */
static struct mem_cgroup *memcg_of(struct perf_thread *t)
{
	struct mem_cgroup *memcg;

	task_lock(t->task);
	memcg = get_mem_cgroup_from_mm(t->task->mm);
	task_unlock(t->task);
	return memcg;
}

static int charged_to_thread(struct perf_thread *t, int (*work)(struct perf_thread *t))
{
	struct mem_cgroup *memcg = memcg_of(t), *old = set_active_memcg(memcg);
	int err = work(t);

	set_active_memcg(old);
	mem_cgroup_put(memcg);
	return err;
}

static int load(struct perf_thread *t)
{
	struct perf_resident *resident;
	int err;

	if (!perf_resident_cache)
		return -ENOMEM;

	resident = kmem_cache_alloc_lru(perf_resident_cache, &perf_residents, t->set->account.gfp);
	if (!resident)
		return -ENOMEM;

	err = perf_thread_pin(t);
	if (err) {
		kmem_cache_free(perf_resident_cache, resident);
		return err;
	}

	*resident = (struct perf_resident){ LIST_HEAD_INIT(resident->entry), t, ULONG_MAX };
	t->resident = resident;
	atomic_long_inc(&perf_nr_residents);
	atomic_long_add(thread_pages(t), &perf_resident_pages);
	list_lru_add_obj(&perf_residents, &resident->entry);
	return 0;
}

/*
 * A buffer that is on its way back from swap is on no list. If all threads of a full cgroup
 * had one, they would call for the OOM killer. So those of one cgroup take turns.
 */
struct reloader {
	struct list_head	entry;
	struct mem_cgroup	*memcg;
};

static LIST_HEAD(perf_reloaders);
static DEFINE_SPINLOCK(perf_reloaders_lock);

static bool take_turn(struct reloader *self)
{
	struct reloader *other;
	bool is_free = true;

	spin_lock(&perf_reloaders_lock);
	list_for_each_entry(other, &perf_reloaders, entry)
		is_free &= other->memcg != self->memcg;
	if (is_free)
		list_add(&self->entry, &perf_reloaders);
	spin_unlock(&perf_reloaders_lock);
	return is_free;
}

/*
 * Over memory.high, a thread that allocates sleeps for seconds. This one has only woken up,
 * and takes back what was its own, so it is let off.
 */
static int load_unthrottled(struct perf_thread *t)
{
#ifdef CONFIG_MEMCG
	unsigned int over_high = current->memcg_nr_pages_over_high;
	int err = load(t);

	current->memcg_nr_pages_over_high = min(current->memcg_nr_pages_over_high, over_high);
	return err;
#else
	return load(t);
#endif
}

static int reload(struct perf_thread *t)
{
	struct reloader self = { .memcg = memcg_of(t) };
	int err;

	if (!self.memcg || mem_cgroup_is_root(self.memcg)) {
		err = load(t);
	} else {
		err = wait_var_event_killable(self.memcg, take_turn(&self));
		if (!err) {
			err = load_unthrottled(t);
			scoped_guard(spinlock, &perf_reloaders_lock)
				list_del(&self.entry);
			smp_mb(); /* before wake_up_var() looks for waiters */
			wake_up_var(self.memcg);
		}
	}
	mem_cgroup_put(self.memcg);
	return err;
}

/* Give the thread a buffer, with what it has recorded so far. */
int perf_pageable_load(struct perf_thread *t)
{
	return charged_to_thread(t, t->unpinned ? reload : load);
}

static void run_on(struct perf_thread *t)
{
	perf_thread_set_untraced(t, !t->unpinned);
	t->gap_begin = t->gap_begin ?: t->set->clock();
	mod_timer(&t->retry, jiffies + PERF_RETRY_AFTER);
}

static void remove_resident(struct perf_thread *t)
{
	if (timer_delete_sync(&t->spared))
		unspare_fn(&t->spared);
	if (!t->resident)
		return;

	list_lru_del_obj(&perf_residents, &t->resident->entry);
	kmem_cache_free(perf_resident_cache, t->resident);
	t->resident = NULL;
	atomic_long_dec(&perf_nr_residents);
	atomic_long_sub(thread_pages(t), &perf_resident_pages);
}

/* What is copied to shmem is freed at once, so it may exceed the cgroup's limit till then. */
static int evict(struct perf_thread *t, int (*unpin)(struct perf_thread *t))
{
	unsigned int flags = memalloc_noreclaim_save();
	int err = charged_to_thread(t, unpin);

	memalloc_noreclaim_restore(flags);
	if (!err)
		remove_resident(t);
	return err;
}

/* A thread that is killed for a core dump leaves its buffer where it is. */
void perf_pageable_load_or_run_on(struct perf_thread *t)
{
	if (t->resident && t->resident->recalled) {
		t->resident->recalled = false;
		if (!evict(t, perf_thread_unpin_own))
			run_on(t);
	}
	if (t->rb || timer_pending(&t->retry) || fatal_signal_pending(t->task))
		return;
	if (perf_pageable_load(t) && !fatal_signal_pending(t->task))
		run_on(t);
}

/* The thread has no more use for what it has recorded. */
void perf_pageable_forget(struct perf_thread *t)
{
	timer_delete_sync(&t->retry);
	remove_resident(t);
	perf_thread_free_unpinned(t);
	t->gap_begin = 0;
	t->nr_unpinned = 0;
}

static bool spare(struct perf_thread *t)
{
	if (timer_pending(&t->spared))
		return true;
	if (perf_account_lock(&t->set->account, thread_pages(t)))
		return false;

	mod_timer(&t->spared, jiffies + PERF_SPARED_FOR);
	return true;
}

/* Returns 0 if the buffer has been freed. */
static int reclaim_thread(struct perf_thread *t)
{
	unsigned long switches = READ_ONCE(t->task->nvcsw) + READ_ONCE(t->task->nivcsw);
	struct perf_resident *resident = t->resident;
	bool recent = resident->switches != switches;

	resident->switches = switches;
	if (task_curr(t->task)) {
		if (!spare(t))
			resident->recalled = perf_thread_catch(t);
		return -EBUSY;
	}
	if (recent && resident->passed_over < PERF_CHANCES) {
		resident->passed_over++;
		return -EBUSY;
	}
	return evict(t, perf_thread_unpin);
}

static void hold_thread(struct list_head *entry, void *data)
{
	*(struct perf_thread **)data =
		perf_thread_get(container_of(entry, struct perf_resident, entry)->t);
}

/* The objects are pages, so that buffers get as much pressure as the page cache does. */
static unsigned long average_pages(void)
{
	return atomic_long_read(&perf_resident_pages) /
	       max(atomic_long_read(&perf_nr_residents), 1) ?: 1;
}

static unsigned long count_pages(struct shrinker *shrinker, struct shrink_control *sc)
{
	return list_lru_shrink_count(&perf_residents, sc) * average_pages() ?: SHRINK_EMPTY;
}

static unsigned long scan_pages(struct shrinker *shrinker, struct shrink_control *sc)
{
	unsigned long scanned = 0, freed = 0;
	struct perf_thread *t;
	int err = 0;

	if (!(sc->gfp_mask & __GFP_FS))
		return SHRINK_STOP;

	while (scanned < sc->nr_to_scan && err != -ENOMEM &&
	       list_lru_shrink_rotate(&perf_residents, sc, hold_thread, &t)) {
		scanned += thread_pages(t);
		if (mutex_trylock(&t->lock)) {
			err = t->resident ? reclaim_thread(t) : -ENOENT;
			freed += err ? 0 : thread_pages(t);
			mutex_unlock(&t->lock);
		}
		perf_thread_put(t);
	}
	return err == -ENOMEM && !freed ? SHRINK_STOP : freed;
}

static int __init perf_pageable_start(void)
{
	struct shrinker *shrinker = shrinker_alloc(SHRINKER_NUMA_AWARE | SHRINKER_MEMCG_AWARE,
						   "perf-threads");

	if (!shrinker || list_lru_init_memcg(&perf_residents, shrinker)) {
		shrinker_free(shrinker);
		return -ENOMEM;
	}

	perf_resident_cache = KMEM_CACHE(perf_resident, SLAB_ACCOUNT);
	shrinker->count_objects = count_pages;
	shrinker->scan_objects = scan_pages;
	shrinker_register(shrinker);
	return 0;
}
subsys_initcall(perf_pageable_start);
