// SPDX-License-Identifier: GPL-2.0
/*
 * The life of a thread's buffer: from PERF_DETACH_THREADS, fork or exec, to the
 * next exec or the exit.
 *
 * The event is not on its buffer's event_list. That list is walked under RCU, so
 * each change of buffer would have to wait for a grace period.
 */
#include <linux/file.h>
#include <linux/slab.h>
#include <linux/task_work.h>

#include "../access.h"
#include "../account.h"
#include "../attach.h"
#include "../aux_ring.h"
#include "../desc.h"
#include "../object.h"
#include "detach.h"
#include "reclaim.h"
#include "signal.h"
#include "thread.h"
#include "unmap.h"

static void perf_thread_set_put(struct perf_thread_set *set)
{
	if (!refcount_dec_and_test(&set->refcount))
		return;

	perf_account_close(&set->account);
	kfree(set->control);
	kvfree(set->desc);
	kfree_rcu(set, rcu);
}

struct perf_thread *perf_thread_get(struct perf_thread *t)
{
	refcount_inc(&t->refcount);
	return t;
}

void perf_thread_put(struct perf_thread *t)
{
	if (refcount_dec_and_test(&t->refcount)) {
		perf_thread_set_put(t->set);
		kfree(t->unmapped);
		kfree_rcu(t, rcu);
	}
}

/*
 * The task's buffers, in the order of their events' ids. Start with NULL, and go on
 * until it returns NULL, or put the last. The caller can sleep.
 */
struct perf_thread *perf_thread_next(struct task_struct *task, struct perf_thread *prev)
{
	struct perf_event_context *ctx;
	struct perf_thread *t, *next;
	struct perf_event *event;

	rcu_read_lock();
	do {
		next = NULL;
		ctx = READ_ONCE(task->perf_event_ctxp);
		if (!ctx)
			break;

		list_for_each_entry_rcu(event, &ctx->event_list, event_entry) {
			t = smp_load_acquire(&event->thread); /* matches perf_thread_create() */
			if (t && t->task == task && (!prev || t->set->id > prev->set->id) &&
			    (!next || t->set->id < next->set->id))
				next = t;
		}
	} while (next && !refcount_inc_not_zero(&next->refcount));
	rcu_read_unlock();

	if (prev)
		perf_thread_put(prev);
	return next;
}

/* On the thread's way to user mode. Waiting for the lock is part of the job. */
static void perf_thread_work(struct callback_head *work)
{
	struct perf_thread *t = container_of(work, struct perf_thread, work);

	if (!mutex_lock_killable(&t->lock)) {
		atomic_set(&t->queued, 0);
		if (t->event && t->set->pageable)
			perf_pageable_load_or_run_on(t);

		/* A trace gets a timestamp whenever it starts. */
		if (t->rb && t->needs_time) {
			perf_event_suspend(t->event, true);
			perf_thread_resume(t);
		}
		t->needs_time = false;
		mutex_unlock(&t->lock);
	}
	perf_thread_put(t);
}

/*
 * Make the thread pass through perf_thread_work() before it runs user code again.
 * While the caller holds the lock, an event of user mode can thus rest and miss
 * nothing. No system call is interrupted. Returns false if the thread is exiting.
 */
bool perf_thread_catch(struct perf_thread *t)
{
	if (atomic_xchg(&t->queued, 1))
		return true;

	perf_thread_get(t);
	if (!task_work_add(t->task, &t->work, TWA_RESUME))
		return true;

	refcount_dec(&t->refcount);
	return false;
}

void perf_thread_set_untraced(struct perf_thread *t, bool untraced)
{
	atomic64_add(untraced - t->untraced, &t->set->untraced);
	t->untraced = untraced;
}

/* The first buffer asks the event what it is, and the others copy the answer. */
static int describe_first(struct perf_thread_set *set, struct perf_held *held,
			  struct perf_event *event)
{
	unsigned int i;
	int err;

	set->source_offset = held->control->desc_size;
	err = perf_buffer_describe_event(held, event, &set->access);
	if (err)
		return err;

	set->clock = held->sources.clock;
	set->desc_size = held->control->desc_size;
	set->control = kmemdup(held->rb->user_page, PAGE_SIZE, held->account.gfp);
	set->desc = kvcalloc(held->desc.nr_pages, PAGE_SIZE, held->account.gfp);
	if (!set->control || !set->desc)
		return -ENOMEM;

	for (i = 0; i < held->desc.nr_pages; i++)
		memcpy(set->desc + i * PAGE_SIZE, held->desc.pages[i], PAGE_SIZE);
	return 0;
}

static int describe(struct perf_thread_set *set, struct perf_held *held, struct perf_event *event)
{
	struct perf_desc_head *first = set->desc;

	guard(mutex)(&held->lock);

	if (!first)
		return describe_first(set, held, event);

	perf_desc_set_clock(held, first->clock.clockid, set->clock);
	return perf_desc_append(held, set->desc + set->source_offset,
				set->desc_size - set->source_offset);
}

/* An empty buffer, to give to perf_thread_connect() or perf_thread_free_buffer(). */
struct perf_buffer *perf_thread_alloc_buffer(struct perf_thread *t)
{
	static const struct perf_desc_thread record = {
		.header = { .type = PERF_DESC_THREAD, .size = sizeof(record) },
	};
	struct perf_thread_set *set = t->set;
	struct perf_account cgroup = {};
	struct perf_buffer *rb;
	int err;

	perf_account_open(&cgroup, PERF_PAYER_CGROUP);
	rb = perf_buffer_alloc_private(set->nr_pages, set->pageable ? &cgroup : &set->account,
				       t->event);
	if (IS_ERR(rb))
		return rb;

	scoped_guard(mutex, &rb->held->lock)
		err = perf_desc_append(rb->held, &record, sizeof(record));
	if (!err && set->nr_aux_pages)
		err = rb_alloc_aux(rb, t->event, 0, set->nr_aux_pages, 0, 0);
	if (!err)
		err = describe(set, rb->held, t->event);
	if (err) {
		perf_thread_free_buffer(rb);
		return ERR_PTR(err);
	}

	perf_desc_refresh(rb->held);
	return rb;
}

static void close_buffer(struct perf_buffer *rb)
{
	WRITE_ONCE(rb->held->sole_event, NULL);
	perf_buffer_aux_disconnect(rb);
}

/* For a buffer from perf_thread_take_buffer() */
void perf_thread_put_buffer(struct perf_buffer *rb)
{
	if (!refcount_dec_if_one(&rb->refcount))
		return perf_buffer_put(rb);

	/* Nothing reaches these under RCU, and threads can come and go fast. */
	if (rb_has_aux(rb))
		perf_buffer_free_aux_pages(rb);
	perf_buffer_release(rb);
}

void perf_thread_free_buffer(struct perf_buffer *rb)
{
	scoped_guard(mutex, &rb->held->lock)
		close_buffer(rb);
	perf_thread_put_buffer(rb);
}

static void set_buffer(struct perf_thread *t, struct perf_buffer *rb)
{
	lockdep_assert_held(&t->lock);
	lockdep_assert_held(&t->event->mmap_mutex);

	rcu_assign_pointer(*(struct perf_buffer __rcu **)&t->event->rb, rb);
	t->rb = rb;
}

/* Let the event run if it may. With no buffer, one that has no AUX ring counts what it drops. */
void perf_thread_resume(struct perf_thread *t)
{
	bool needs_buffer = has_aux(t->event) || !t->set->pageable;

	perf_event_suspend(t->event, t->stopped_at || (needs_buffer && !t->rb));
}

void perf_thread_connect(struct perf_thread *t, struct perf_buffer *rb)
{
	perf_thread_set_untraced(t, false);
	scoped_guard(mutex, &t->event->mmap_mutex)
		set_buffer(t, rb);
	perf_thread_resume(t);
}

/*
 * The event is not scheduled, or the buffer is paused and it has no AUX ring. The caller
 * holds the event's mmap_mutex and the buffer's lock.
 */
struct perf_buffer *perf_thread_take_buffer(struct perf_thread *t)
{
	struct perf_buffer *rb = t->rb;

	set_buffer(t, NULL);
	close_buffer(rb);
	return rb;
}

static void disconnect(struct perf_thread *t)
{
	struct perf_buffer *rb = t->rb;

	if (!rb)
		return;

	scoped_guard(mutex, &t->event->mmap_mutex) {
		guard(mutex)(&rb->held->lock);
		perf_thread_take_buffer(t);
	}
	perf_thread_put_buffer(rb);
}

static int pin_for_good(struct perf_thread *t)
{
	struct perf_buffer *rb = perf_thread_alloc_buffer(t);

	if (IS_ERR(rb)) {
		perf_thread_set_untraced(t, true);
		return PTR_ERR(rb);
	}

	perf_thread_connect(t, rb);
	return 0;
}

/* The thread has no buffer, and its event is suspended. */
static void perf_thread_start(struct perf_thread *t)
{
	if (!t->set->pageable) {
		pin_for_good(t);
		return;
	}

	/* These are threads of a process, but never run its code. */
	if (!(t->task->flags & PF_USER_WORKER))
		perf_pageable_load_or_run_on(t);
	perf_thread_resume(t);
}

static void perf_thread_stop(struct perf_thread *t)
{
	perf_event_suspend(t->event, true);
	if (t->set->pageable)
		perf_pageable_forget(t);
	perf_handled_forget(t);
	disconnect(t);
	t->stopped_at = 0;
}

static struct perf_thread *perf_thread_alloc(struct perf_thread_set *set, struct perf_event *event)
{
	struct perf_thread *t = kzalloc(sizeof(*t), set->account.gfp);

	if (!t)
		return NULL;

	refcount_set(&t->refcount, 1);
	t->set = set;
	t->task = event->hw.target;
	t->event = event;
	mutex_init(&t->lock);
	init_task_work(&t->work, perf_thread_work);
	perf_pageable_init(t);

	refcount_inc(&set->refcount);
	return t;
}

/* For a new child event, which nothing can see yet. The buffer comes later. */
int perf_thread_inherit(struct perf_event *event)
{
	struct perf_thread_set *set = event->parent->thread->set;

	event->thread = perf_thread_alloc(set, event);
	if (!event->thread)
		return -ENOMEM;

	event->suspended = true;
	atomic_inc(&set->nr_live);
	return 0;
}

/* A new thread goes without @event, rather than fail to start. */
void perf_thread_not_inherited(struct perf_event *event)
{
	atomic64_inc(&event->thread->set->untraced);
}

/* @task is complete, and has not run yet. */
void perf_thread_fork(struct task_struct *task)
{
	struct perf_thread *t = NULL;

	while ((t = perf_thread_next(task, t))) {
		guard(mutex)(&t->lock);

		/* It can be seen by now, and so be given an event of its own. */
		if (t->event && t->event->parent)
			perf_thread_start(t);
	}
}

/* What the old program did cannot be decoded against the new one. */
void perf_thread_exec(void)
{
	struct perf_thread *t = NULL;

	while ((t = perf_thread_next(current, t))) {
		guard(mutex)(&t->lock);

		if (!t->event)
			continue;

		perf_thread_stop(t);
		perf_unmapped_forget(t);
		atomic64_set(&t->event->lost_samples, 0);
		perf_thread_start(t);
	}
}

/* @event is about to leave its context, or has never been in one. */
void perf_thread_exit(struct perf_event *event)
{
	struct perf_thread *t = event->thread;

	scoped_guard(mutex, &t->lock) {
		if (!t->event)
			return;
		perf_thread_stop(t);
		t->event = NULL;
	}

	/* Closing the file ends the children, so it had to wait for the last. */
	if (atomic_dec_and_test(&t->set->nr_live))
		fput(t->set->file);
}

void perf_thread_free(struct perf_event *event)
{
	perf_thread_exit(event);
	perf_thread_put(event->thread);
}

static struct perf_thread_set *perf_thread_set_alloc(struct perf_event *event,
						     const struct perf_event_detach *args)
{
	struct perf_thread_set *set = kzalloc(sizeof(*set), GFP_KERNEL_ACCOUNT);
	int err;

	if (!set)
		return ERR_PTR(-ENOMEM);

	refcount_set(&set->refcount, 1);
	set->id = event->id;
	set->owner = current_euid();
	set->nr_pages = args->data_size >> PAGE_SHIFT;
	set->nr_aux_pages = args->aux_size >> PAGE_SHIFT;

	err = perf_account_open(&set->account, PERF_PAYER_CREATOR) ?:
	      perf_account_add_event(&set->account);

	/* A buffer that could never be spared would be of no use under pressure. */
	set->pageable = args->flags & PERF_DETACH_PAGEABLE;
	if (!err && set->pageable && set->account.user &&
	    2 + set->nr_pages + set->nr_aux_pages > set->account.limit)
		err = -EPERM;

	if (err) {
		perf_thread_set_put(set);
		return ERR_PTR(err);
	}
	return set;
}

static int check_event(struct perf_event *event, const struct perf_event_detach *args)
{
	struct perf_event *sibling;

	if (event->cpu != -1 || !is_write_backward(event) || event->group_leader != event ||
	    (has_aux(event) && !args->aux_size))
		return -EINVAL;

	/* The leader alone decides who may read its AUX ring. */
	for_each_sibling_event(sibling, event) {
		if (sibling->attr.aux_output)
			return -EINVAL;
	}

	/* The kernel runs on while the pages are away. */
	if (args->flags & PERF_DETACH_PAGEABLE && !event->attr.exclude_kernel)
		return -EINVAL;

	if (event->state <= PERF_EVENT_STATE_EXIT)
		return -ESRCH;

	/* With children, the event may have been swapped into another task. */
	guard(mutex)(&event->child_mutex);
	if (!list_empty(&event->child_list) || event->ctx->task != event->hw.target)
		return -EBUSY;

	return 0;
}

/* Counted as mapped, it cannot be attached elsewhere. Suspended, it cannot be mapped. */
static int claim_event(struct perf_event *event)
{
	guard(mutex)(&event->mmap_mutex);

	if (event->rb || perf_event_is_mapped(event))
		return -EBUSY;

	perf_event_set_mapped(event, true);
	WRITE_ONCE(event->suspended, true);
	return 0;
}

static void unclaim_event(struct perf_event *event)
{
	perf_event_set_mapped(event, false);
	perf_event_suspend(event, false);
}

static int perf_thread_create(struct file *file, struct perf_thread_set *set)
{
	struct perf_event *event = file->private_data;
	struct perf_thread *t = perf_thread_alloc(set, event);
	int err;

	if (!t)
		return -ENOMEM;

	mutex_lock(&t->lock);
	err = set->pageable ? perf_pageable_load(t) : pin_for_good(t);
	if (!err) {
		set->file = get_file(file);
		atomic_set(&set->nr_live, 1);
		smp_store_release(&event->thread, t); /* matches perf_thread_next() */
	}
	mutex_unlock(&t->lock);

	if (err)
		perf_thread_put(t);
	return err;
}

/* PERF_EVENT_IOC_DETACH with PERF_DETACH_THREADS */
int perf_thread_detach(struct file *file, const struct perf_event_detach *args)
{
	struct perf_event *event = file->private_data;
	struct perf_event_context *ctx;
	struct perf_thread_set *set;
	int err;

	set = perf_thread_set_alloc(event, args);
	if (IS_ERR(set))
		return PTR_ERR(set);

	/* This keeps the task from inheriting the event, and from ending it. */
	ctx = perf_event_ctx_lock(event);
	err = check_event(event, args) ?: claim_event(event);
	if (!err) {
		perf_access_of_thread(&set->access, event);
		err = perf_thread_create(file, set);
		if (err)
			unclaim_event(event);
		else
			event->access.needs |= PERF_ACCESS_FINAL;
	}
	perf_event_ctx_unlock(event, ctx);

	if (!err)
		perf_remove_from_owner(event);

	perf_thread_set_put(set);
	return err;
}
