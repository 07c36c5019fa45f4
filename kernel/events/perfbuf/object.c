// SPDX-License-Identifier: GPL-2.0
/*
 * The life of a held buffer.
 *
 * A mapped buffer ends with its last mapping. A held one has a single count:
 * its owner, each attached event, its file and each reader have a reference,
 * so nothing is left to stop or detach when the last one goes.
 */
#include <linux/cpumask.h>
#include <linux/ctype.h>
#include <linux/log2.h>
#include <linux/perf_mem_option.h>
#include <linux/rculist.h>
#include <linux/sched/user.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>
#include <linux/wait_bit.h>

#include "access.h"
#include "account.h"
#include "clock.h"
#include "desc.h"
#include "flush.h"
#include "object.h"
#include "roster.h"

/* Every held buffer. Read under RCU. */
LIST_HEAD(perf_buffers);

/* Likewise, those that a fault can freeze. Threads have too many to look through. */
HLIST_HEAD(perf_freezable_buffers);

/* Orders a new buffer against a change of perf_buffer_cpus. */
static DEFINE_SPINLOCK(perf_buffers_lock);
static struct cpumask perf_buffer_cpus;
static bool perf_buffer_cpus_known;

/* Those that take surviving RAM, are released, and wait for a grace period. */
static atomic_t perf_buffers_dying;

/* For PERF_BUFFER_SURVIVE */
const struct perf_page_source *perf_surviving_source __ro_after_init;

static_assert(sizeof(struct perf_event_mmap_page) <= PERF_BUFFER_CONTROL_OFFSET);
static_assert(PERF_BUFFER_CONTROL_OFFSET + sizeof(struct perf_buffer_control) <=
	      PERF_BUFFER_FREEZE_OFFSET);
static_assert(sizeof(local64_t) == sizeof(u64));

int perf_buffer_check_pages(long nr_pages)
{
	if (nr_pages <= 0 || !is_power_of_2(nr_pages))
		return -EINVAL;

	return nr_pages > PERF_BUFFER_MAX_SIZE / PAGE_SIZE ? -E2BIG : 0;
}

static void perf_buffer_wakeup(struct irq_work *work)
{
	wake_up_all(&container_of(work, struct perf_held_wakeup, work)->waitq);
}

static int rb_alloc_from_source(struct perf_held *held, int nr_pages, long watermark, int flags)
{
	struct perf_buffer *rb;
	void *control;
	int err;

	rb = kvzalloc(struct_size(rb, data_pages, nr_pages), held->account.gfp);
	if (!rb)
		return -ENOMEM;
	held->rb = rb;

	err = held->source->alloc(held, PERF_PART_CONTROL, &control, 1);
	if (err)
		return err;
	rb->user_page = control;

	err = held->source->alloc(held, PERF_PART_DATA, rb->data_pages, nr_pages);
	if (err)
		return err;
	rb->nr_pages = nr_pages;

	ring_buffer_init(rb, watermark, flags);
	return 0;
}

static void rb_free_to_source(struct perf_held *held)
{
	struct perf_buffer *rb = held->rb;
	void *control = rb->user_page;

	if (rb_has_aux(rb))
		perf_buffer_free_aux_pages(rb);
	if (rb->nr_pages)
		held->source->free(held, PERF_PART_DATA, rb->data_pages, rb->nr_pages);
	if (control)
		held->source->free(held, PERF_PART_CONTROL, &control, 1);
	kvfree(rb);
}

/* The driver has let go of them. */
void perf_buffer_free_aux_pages(struct perf_buffer *rb)
{
	struct perf_held *held = rb->held;

	if (!held->source)
		return rb_free_aux(rb);

	for (int i = 0; held->aux_contiguous && i < rb->aux_nr_pages; i++) {
		ClearPagePrivate(virt_to_page(rb->aux_pages[i]));
		set_page_private(virt_to_page(rb->aux_pages[i]), 0);
	}
	held->source->free(held, PERF_PART_AUX, rb->aux_pages, rb->aux_nr_pages);
	kvfree(rb->aux_pages);
	rb->aux_nr_pages = 0;
}

static void perf_held_free(struct perf_held *held)
{
	struct perf_buffer *rb = held->rb;

	irq_work_sync(&held->wakeup.work);
	vfree(held->file.table_entry);
	perf_roster_remove(held);
	perf_desc_free(held);
	perf_access_free(&held->access);
	xa_destroy(&held->events);

	if (rb)
		free_uid(rb->mmap_user);

	if (rb && held->source) {
		rb_free_to_source(held);
	} else if (rb) {
		if (rb_has_aux(rb))
			perf_buffer_free_aux_pages(rb);
		rb_free(rb);
	}
	if (held->task)
		put_task_struct(held->task);
	kfree(held);
}

static bool is_surviving(struct perf_held *held)
{
	return held->roster || (held->source && held->source == perf_surviving_source);
}

static void perf_buffer_free_work(struct work_struct *work)
{
	struct perf_held *held = container_of(to_rcu_work(work), struct perf_held, free_work);
	bool counted = is_surviving(held);

	perf_held_free(held);

	if (counted && atomic_dec_and_test(&perf_buffers_dying))
		wake_up_var(&perf_buffers_dying);
}

/* For a source that has run out, before it tries again. */
void perf_buffer_wait_freed(void)
{
	if (system_state == SYSTEM_BOOTING)
		return;

	wait_var_event_timeout(&perf_buffers_dying, !atomic_read(&perf_buffers_dying), 5 * HZ);
}

/* The last reference is gone. The charge goes now, so that it can be used again. */
void perf_buffer_release(struct perf_buffer *rb)
{
	struct perf_held *held = rb->held;
	unsigned long flags;

	spin_lock_irqsave(&perf_buffers_lock, flags);
	list_del_rcu(&held->entry);
	hlist_del_init_rcu(&held->freezable);
	spin_unlock_irqrestore(&perf_buffers_lock, flags);

	if (perf_flush_needed(held))
		perf_flush_remove(held);
	perf_account_close(&held->account);
	if (is_surviving(held))
		atomic_inc(&perf_buffers_dying);
	queue_rcu_work(system_dfl_wq, &held->free_work);
}

static void perf_buffer_init_control(struct perf_buffer *rb, int flags)
{
	struct perf_event_mmap_page *page = rb->user_page;
	struct perf_buffer_control *control = (void *)page + PERF_BUFFER_CONTROL_OFFSET;

	page->cap_bit0_is_deprecated = 1;
	page->size = offsetof(struct perf_event_mmap_page, __reserved);
	page->data_offset = PAGE_SIZE;
	page->data_size = perf_data_size(rb);

	control->magic = PERF_BUFFER_MAGIC;
	control->version = PERF_BUFFER_VERSION;
	control->flags = flags & ~PERF_BUFFER_CHARGE_USER;
	control->desc_offset = perf_desc_pgoff(rb) << PAGE_SHIFT;
	rb->held->control = control;
}

static void perf_buffer_register(struct perf_held *held, int flags)
{
	const struct cpumask *online;
	unsigned long irqflags;

	spin_lock_irqsave(&perf_buffers_lock, irqflags);
	online = perf_buffer_cpus_known ? &perf_buffer_cpus : cpu_online_mask;
	if (held->cpu >= 0 && !cpumask_test_cpu(held->cpu, online))
		held->control->state = PERF_BUFFER_STATE_OFFLINE;

	list_add_tail_rcu(&held->entry, &perf_buffers);
	if (flags & (PERF_BUFFER_FREEZES | PERF_BUFFER_CHARGE_USER))
		hlist_add_head_rcu(&held->freezable, &perf_freezable_buffers);
	spin_unlock_irqrestore(&perf_buffers_lock, irqflags);
}

/* Buffers that are created from now on start in the right state. */
void perf_buffer_set_cpu_online(int cpu, bool online)
{
	spin_lock_irq(&perf_buffers_lock);
	assign_bit(cpu, cpumask_bits(&perf_buffer_cpus), online);
	perf_buffer_cpus_known = true;
	spin_unlock_irq(&perf_buffers_lock);
}

static struct perf_buffer *alloc_buffer(int nr_pages, long watermark, int cpu, int flags,
					const struct perf_page_source *source,
					const struct perf_account *payer)
{
	int mode = flags & PERF_BUFFER_KEEP_OLDEST ? RING_BUFFER_WRITABLE : 0;
	struct perf_buffer *rb;
	struct perf_held *held;
	int err;

	if (flags & ~(PERF_BUFFER_PUBLIC_FLAGS | PERF_BUFFER_LEFT_OUT | PERF_BUFFER_CHARGE_USER) ||
	    watermark < 0)
		return ERR_PTR(-EINVAL);

	if (cpu != -1 && ((unsigned int)cpu >= nr_cpu_ids || !cpu_possible(cpu)))
		return ERR_PTR(-EINVAL);

	err = perf_buffer_check_pages(nr_pages);
	if (err)
		return ERR_PTR(err);

	held = kzalloc(sizeof(*held), GFP_KERNEL);
	if (!held)
		return ERR_PTR(-ENOMEM);

	held->cpu = cpu;
	held->created = ktime_get_ns();
	held->source = source;
	init_irq_work(&held->wakeup.work, perf_buffer_wakeup);
	init_waitqueue_head(&held->wakeup.waitq);
	mutex_init(&held->state_mutex);
	mutex_init(&held->lock);
	xa_init_flags(&held->events, XA_FLAGS_ALLOC);
	INIT_RCU_WORK(&held->free_work, perf_buffer_free_work);

	if (payer)
		err = perf_account_open_like(&held->account, payer);
	else
		err = perf_account_open(&held->account, flags & PERF_BUFFER_CHARGE_USER ?
					PERF_PAYER_CREATOR : PERF_PAYER_KERNEL);
	if (!err)
		err = perf_account_charge(&held->account, 1 + nr_pages);
	if (err)
		goto fail;

	if (source) {
		err = rb_alloc_from_source(held, nr_pages, watermark ?: 1, mode);
	} else {
		held->rb = rb_alloc(nr_pages, watermark ?: 1, cpu, mode, held->account.gfp);
		err = held->rb ? 0 : -ENOMEM;
	}
	if (err)
		goto fail;

	rb = held->rb;
	rb->held = held;
	perf_buffer_init_control(rb, flags);

	err = perf_desc_init(held);
	if (err)
		goto fail;

	if (flags & (PERF_BUFFER_SURVIVE | PERF_BUFFER_LEFT_OUT) &&
	    !(flags & PERF_BUFFER_CHARGE_USER))
		perf_roster_add(held);
	held->write_through = is_surviving(held);
	if (perf_flush_needed(held))
		perf_flush_add(held);

	perf_buffer_register(held, flags);
	return rb;

fail:
	perf_account_close(&held->account);
	perf_held_free(held);
	return ERR_PTR(err);
}

struct perf_buffer *__perf_buffer_alloc(int nr_pages, long watermark, int cpu, int flags,
					const struct perf_page_source *source)
{
	return alloc_buffer(nr_pages, watermark, cpu, flags, source, NULL);
}

/* For one event of one task, which the caller connects. No other can attach. */
struct perf_buffer *perf_buffer_alloc_private(int nr_pages, const struct perf_account *payer,
					      struct perf_event *event)
{
	struct perf_buffer *rb = alloc_buffer(nr_pages, 0, -1, 0, NULL, payer);

	if (!IS_ERR(rb)) {
		rb->held->closed = true;
		WRITE_ONCE(rb->held->sole_event, event);
	}
	return rb;
}

/**
 * perf_buffer_alloc - allocate a buffer that the kernel holds
 * @nr_pages: Pages of data ring: a power of two, up to 1 GiB.
 * @watermark: Bytes to write between two wakeups of its readers; 0 for a wakeup
 *	at every record.
 * @cpu: The CPU that will write it, online or not, or -1 for the events of one
 *	task.
 * @flags: PERF_BUFFER_KEEP_OLDEST to stop when it is full and not overwrite.
 *	PERF_BUFFER_CHARGE_USER to charge the current user's RLIMIT_MEMLOCK and
 *	memory cgroup, and not the kernel. PERF_BUFFER_SURVIVE to put it in the
 *	RAM of perfbuf.mem=, where the next boot finds it if it is published. Or
 *	PERF_BUFFER_LEFT_OUT for one that had no room there: readers are told so,
 *	and the next boot counts what was lost with it. PERF_BUFFER_FREEZES to have
 *	it freeze at a fault; one that is charged to a user always does at a panic.
 *
 * Context: Process context, from mm_core_init() on. May sleep.
 * Return: The buffer, with one reference, or an ERR_PTR(): -EINVAL for a bad
 * argument, -E2BIG for a size above the maximum, -EPERM over RLIMIT_MEMLOCK,
 * -EDQUOT over the user's number of buffers, or -ENOMEM. With
 * PERF_BUFFER_SURVIVE, -ENXIO if there is no such RAM and -ENOSPC if it is full.
 */
struct perf_buffer *perf_buffer_alloc(int nr_pages, long watermark, int cpu, int flags)
{
	bool survive = flags & PERF_BUFFER_SURVIVE;

	if (survive && !perf_surviving_source)
		return ERR_PTR(-ENXIO);

	if (survive || !perf_surviving_source)
		flags &= ~PERF_BUFFER_LEFT_OUT;

	return __perf_buffer_alloc(nr_pages, watermark, cpu, flags,
				   survive ? perf_surviving_source : NULL);
}
EXPORT_SYMBOL_GPL(perf_buffer_alloc);

/**
 * perf_buffer_get - take another reference on a buffer
 * @rb: A buffer on which the caller has one.
 *
 * Context: Any context.
 * Return: @rb.
 */
struct perf_buffer *perf_buffer_get(struct perf_buffer *rb)
{
	refcount_inc(&rb->refcount);
	return rb;
}
EXPORT_SYMBOL_GPL(perf_buffer_get);

/**
 * perf_buffer_put - drop a reference on a buffer
 * @rb: The buffer, NULL or an ERR_PTR().
 *
 * Attached events, the buffer's file and its readers have references of their
 * own. The last one frees the buffer, AUX ring included.
 *
 * Context: Any context but NMI, with no raw spinlock held.
 */
void perf_buffer_put(struct perf_buffer *rb)
{
	if (!IS_ERR_OR_NULL(rb))
		ring_buffer_put(rb);
}
EXPORT_SYMBOL_GPL(perf_buffer_put);

/* As given to perf_buffer_alloc(). */
int perf_buffer_cpu(struct perf_buffer *rb)
{
	return rb->held->cpu;
}

/* For boot parameters: 0 or "off", or a size that is rounded up to what a ring can have. */
int perf_buffer_parse_size(const char *text, unsigned long *size)
{
	unsigned long long value;
	char *end;

	if (text && !strcasecmp(text, "off"))
		text = "0";

	/* Ten digits cannot overflow with K, M or G, but can with the rest. */
	if (!text || !isdigit(*text) || strcspn(text, "KMGkmg") > 10 || strpbrk(text, "TPEtpe"))
		return -EINVAL;

	value = perf_memparse(text, &end);
	if (*end || value > PERF_BUFFER_MAX_SIZE)
		return -EINVAL;

	*size = value ? roundup_pow_of_two(max_t(unsigned long, value, PAGE_SIZE)) : 0;
	return 0;
}

/* For built-in owners, before the buffer is published. */
void perf_buffer_set_ops(struct perf_buffer *rb, const struct perf_buffer_ops *ops)
{
	rb->held->file.ops = ops;
}

/* A page of the image, or NULL beyond its end. */
struct page *perf_buffer_page(struct perf_buffer *rb, unsigned long pgoff)
{
	struct perf_held *held = rb->held;

	lockdep_assert_held(&held->lock);

	if (pgoff < perf_desc_pgoff(rb))
		return perf_mmap_to_page(rb, pgoff);

	pgoff -= perf_desc_pgoff(rb);
	return pgoff < held->desc.nr_pages ? virt_to_page(held->desc.pages[pgoff]) : NULL;
}

/* An image has to have the conversion in force, in case the machine dies. */
void perf_buffer_clock_changed(void)
{
	struct perf_held *held;

	guard(rcu)();
	list_for_each_entry_rcu(held, &perf_buffers, entry) {
		/* A thread's buffer is read only through copies, which refresh it. */
		if (!READ_ONCE(held->sole_event))
			perf_desc_refresh(held);
	}
}

static void clock_work_fn(struct work_struct *work)
{
	perf_buffer_clock_changed();
}

static DECLARE_WORK(clock_work, clock_work_fn);

static int __init perf_buffer_early_init(void)
{
	return perf_wall_clock_start(&clock_work);
}
early_initcall(perf_buffer_early_init);

/* By now the scheduler clock is stable, if it ever will be. */
static int __init perf_buffer_late_init(void)
{
	init_boot_id();
	perf_buffer_clock_changed();
	return 0;
}
late_initcall_sync(perf_buffer_late_init);
