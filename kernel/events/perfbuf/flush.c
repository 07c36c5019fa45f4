// SPDX-License-Identifier: GPL-2.0
/*
 * A reset need not write the caches back, and a cache may have written back any line at any
 * time. So a ring in memory is a mix of laps, and its counters tell nothing about it. Most
 * records have no checksum either. Instead each ring has two marks, in one line, which reach
 * memory in order with its bytes:
 *
 *   limit	is raised and flushed before a writer stores beyond it
 *   flushed	is raised after the records below it have been flushed
 *
 * The next boot believes the bytes from a ring's size below the limit up to the flushed mark.
 *
 * A flush takes as long as writing several records. So a busy ring is flushed a batch at a
 * time, and what is left of a batch by a timer, or at a fault.
 */
#include <linux/rculist.h>
#include <linux/syscore_ops.h>
#include <linux/timer.h>

#include "flush.h"
#include "mem_layout.h"

/* So many of a ring's records in a second are each flushed at once. */
#define PROMPT_RATE	16000
#define BATCH		SZ_1K

/* Read under RCU */
static HLIST_HEAD(buffers);
static DEFINE_SPINLOCK(buffers_lock);

static void *region_start __ro_after_init;
static size_t region_size __ro_after_init;

void perf_flush_add(struct perf_held *held)
{
	unsigned long flags;

	spin_lock_irqsave(&buffers_lock, flags);
	hlist_add_head_rcu(&held->flush.entry, &buffers);
	spin_unlock_irqrestore(&buffers_lock, flags);
}

void perf_flush_remove(struct perf_held *held)
{
	unsigned long flags;

	spin_lock_irqsave(&buffers_lock, flags);
	hlist_del_rcu(&held->flush.entry);
	spin_unlock_irqrestore(&buffers_lock, flags);
}

static void raise_mark(u64 *mark, u64 value)
{
	u64 old = READ_ONCE(*mark);

	while (old < value && !try_cmpxchg(mark, &old, value))
		;
}

static u64 reserved(struct perf_held *held)
{
	return perf_counter_read(&held->control->data_reserve);
}

/* Those that are not yet published too: after a crash, a sealed one is salvaged. */
static noinline void flush_records(struct perf_held *held)
{
	struct perf_mem_marks *marks = held->flush.marks;
	struct perf_buffer *rb = held->rb;
	u64 head = perf_held_head(rb), records, from, top;
	size_t size = perf_data_size(rb), offset, len;

	smp_rmb(); /* C in write.c */
	records = perf_counter_read(&held->control->data_records);
	records -= min_t(u64, records, READ_ONCE(rb->nest));
	top = reserved(held);

	from = max(READ_ONCE(marks->flushed), top - min_t(u64, top, size));
	for (; top > from; top -= len) {
		offset = -top & (size - 1);
		len = min_t(u64, top - from, PAGE_SIZE - offset_in_page(offset));
		arch_perf_mem_flush(rb->data_pages[offset >> PAGE_SHIFT] + offset_in_page(offset),
				    len);
	}
	raise_mark(&marks->records, records);
	raise_mark(&marks->flushed, head);
}

/* From any CPU. Unless a write is under way, the marks are equal afterwards. */
static noinline void settle(struct perf_held *held)
{
	struct perf_mem_marks *marks = held->flush.marks;
	u64 limit = READ_ONCE(marks->limit), top;

	flush_records(held);

	/* A full barrier, G: the writer sees the lower limit, or we see what it has claimed. */
	top = reserved(held);
	if (limit > top && try_cmpxchg(&marks->limit, &limit, top))
		raise_mark(&marks->limit, reserved(held));
	arch_perf_mem_flush(marks, sizeof(*marks));
}

/* Whoever interrupts this costs the count one record at most. */
static bool may_be_prompt(struct perf_held_flush *flush)
{
	unsigned long now = jiffies;

	if (READ_ONCE(flush->jiffy) != now) {
		WRITE_ONCE(flush->jiffy, now);
		WRITE_ONCE(flush->nr_prompt, 0);
	}
	if (READ_ONCE(flush->nr_prompt) >= PROMPT_RATE / HZ)
		return false;

	WRITE_ONCE(flush->nr_prompt, READ_ONCE(flush->nr_prompt) + 1);
	return true;
}

/* For a writer that has claimed space, before it stores. A @direct record is never batched. */
void perf_flush_claim(struct perf_held *held, bool direct)
{
	struct perf_mem_marks *marks = held->flush.marks;
	u64 limit = reserved(held);

	smp_mb(); /* matches G */
	if (direct || may_be_prompt(&held->flush)) {
		WRITE_ONCE(held->flush.due, true);
	} else if (limit > READ_ONCE(marks->limit)) {
		flush_records(held);
		limit += min_t(u64, BATCH, perf_data_size(held->rb) / 16);
	} else if (READ_ONCE(held->rb->nest) == 1) {
		/* Else the writer that we interrupted may have raised the limit, and no more. */
		return;
	}

	WRITE_ONCE(marks->writer, direct ? PERF_MEM_WRITER_DIRECT : PERF_MEM_WRITER_EVENT);
	raise_mark(&marks->limit, limit);
	arch_perf_mem_flush(marks, sizeof(*marks));
}

/* For a writer that has finished. If it has interrupted another, that one flushes again. */
void perf_flush_commit(struct perf_held *held)
{
	if (!READ_ONCE(held->flush.due))
		return;

	WRITE_ONCE(held->flush.due, READ_ONCE(held->rb->nest));
	settle(held);
}

static noinline void flush_region(void)
{
	arch_perf_mem_flush(region_start, region_size);
}

/*
 * The records, the state and the freeze of each buffer. For the @last time in a boot, also the
 * rest of the region, in case a CPU writes its trace by way of a cache. Any context.
 */
noinline void perf_flush_all(bool last)
{
	struct perf_held *held;

	guard(rcu)();
	hlist_for_each_entry_rcu(held, &buffers, flush.entry) {
		u64 flushed = READ_ONCE(held->flush.marks->flushed);

		/* The limit is too low for a moment in settle(), where a fault can strike. */
		if (READ_ONCE(held->flush.marks->limit) != flushed ||
		    (!held->rescued && reserved(held) != flushed))
			settle(held);
		arch_perf_mem_flush(held->control, PERF_BUFFER_FREEZE_OFFSET -
				    PERF_BUFFER_CONTROL_OFFSET + sizeof(struct perf_buffer_freeze));
	}
	if (last)
		flush_region();
}

static void flush_timer_fn(struct timer_list *timer)
{
	perf_flush_all(false);
	mod_timer(timer, round_jiffies(jiffies + HZ));
}

/* Not deferrable: its CPU may sleep while another one has records to flush. */
static DEFINE_TIMER(flush_timer, flush_timer_fn);

static void flush_at_shutdown(void *data)
{
	perf_flush_all(true);
}

static const struct syscore_ops flush_syscore_ops = {
	.shutdown	= flush_at_shutdown,
};

static struct syscore flush_syscore = {
	.ops		= &flush_syscore_ops,
};

/* For a region that has just been cleared, and has its header */
void __init perf_flush_init(void *region, size_t size)
{
	region_start = region;
	region_size = size;
	flush_region();

	register_syscore(&flush_syscore);
	mod_timer(&flush_timer, jiffies + HZ);
}
