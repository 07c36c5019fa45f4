// SPDX-License-Identifier: GPL-2.0
/*
 * Writing the data ring of a held buffer.
 *
 * Readers store nothing, so the writer cannot wait for them. They copy what
 * they want, and then ask how much of the copy the writer may have reached:
 *
 *   writer				reader
 *
 *   CMPXCHG ->data_reserve		H = LOAD ->data_head
 *   smp_wmb()		(A)		smp_rmb()	(C)
 *   ADD ->data_records			LOAD ->data_records, $data
 *   STORE $data			smp_rmb()	(D)
 *   smp_wmb()		(B)		R = LOAD ->data_reserve
 *   STORE ->data_head
 *
 * B pairs with C: every record up to H is complete. A pairs with D: if the
 * reader saw any store of a later record, R covers that record. So the newest
 * data_size - (R - H) bytes of the copy are good, and if R is H, then
 * data_records counts exactly the records up to H.
 *
 * One CPU writes at a time, but interrupts, NMIs and machine checks nest. As
 * in perf_output_put_handle(), only the outermost writer publishes the head.
 * The steps that every record takes are in write.h.
 */
#include <linux/cpumask.h>
#include <linux/smp.h>
#include <linux/uio.h>

#include "roster.h"
#include "write.h"

#define REFUSING (PERF_BUFFER_REFUSING_EVENTS | PERF_BUFFER_STATE_STOPPED | PERF_BUFFER_STATE_ENDED)

/**
 * perf_buffer_state - tell why a buffer does not record
 * @rb: The buffer.
 *
 * Context: Any context.
 * Return: PERF_BUFFER_STATE_* bits; 0 if it does.
 */
u32 perf_buffer_state(struct perf_buffer *rb)
{
	return atomic_read(perf_held_state(rb->held));
}
EXPORT_SYMBOL_GPL(perf_buffer_state);

/* Tell readers that the write which this context interrupted may never end. */
void perf_buffer_mark_crashed(struct perf_buffer *rb)
{
	atomic_or(PERF_BUFFER_STATE_CRASHED, perf_held_state(rb->held));
}

/**
 * perf_buffer_keep - have a buffer outlast any number of resets, until it is seen
 * @rb: A buffer that tells why the machine died, or is about to.
 * @priority: If not all such buffers fit, the higher one is kept.
 *
 * This has no effect on a buffer that is not in surviving RAM.
 *
 * Context: Any context.
 */
void perf_buffer_keep(struct perf_buffer *rb, enum perf_keep priority)
{
	u32 *keep = &rb->held->control->keep, old = READ_ONCE(*keep);

	while (old < priority && !try_cmpxchg(keep, &old, priority))
		;
	perf_flush_control(rb->held);
}
EXPORT_SYMBOL_GPL(perf_buffer_keep);

/*
 * Ask for a wakeup at the next record. Call it when on the wait queue, and look
 * at the head afterwards. A reader that is busy thus costs the writer nothing.
 */
void perf_buffer_arm(struct perf_held *held)
{
	WRITE_ONCE(held->wakeup.armed, true);
	smp_mb(); /* F, matches E */
}

/* For a writer that has published its records, and found a reader waiting. */
void perf_buffer_wake(struct perf_buffer *rb, u64 head)
{
	struct perf_held *held = rb->held;

	if (head - held->wakeup.head < rb->watermark &&
	    !(perf_buffer_state(rb) & PERF_BUFFER_STATE_FULL))
		return;

	/* An offline CPU runs no irq_work. Coming online wakes the readers. */
	if (!cpu_online(smp_processor_id()))
		return;

	WRITE_ONCE(held->wakeup.armed, false);
	held->wakeup.head = head;
	irq_work_queue(&held->wakeup.work);
}

/* Count a record that is refused, unless a freeze shows as a gap. Returns -ENOSPC. */
int perf_buffer_drop(struct perf_buffer *rb)
{
	/* Not local: this can be the wrong CPU. */
	if (!(perf_buffer_state(rb) & PERF_BUFFER_STATE_FROZEN))
		atomic64_inc((atomic64_t *)&rb->held->control->data_dropped);
	return -ENOSPC;
}

/* After a claim that failed. A writer that has interrupted it leaves its record to us. */
void perf_buffer_back_out(struct perf_buffer *rb)
{
	__perf_buffer_output_end(rb);
}

static noinline int perf_buffer_overrun(struct perf_buffer *rb)
{
	/* Later, smaller records would leave a hole behind them. */
	if (!rb->overwrite)
		atomic_or(PERF_BUFFER_STATE_FULL, perf_held_state(rb->held));
	perf_buffer_back_out(rb);
	return perf_buffer_drop(rb);
}

/* Apart, so that the caller has nothing to do after it and saves no registers. */
static noinline int perf_buffer_output_fail(struct perf_buffer *rb, struct perf_event *event,
					    bool overrun)
{
	int err = overrun ? perf_buffer_overrun(rb) : perf_buffer_drop(rb);

	atomic64_inc(&event->lost_samples);
	preempt_enable();
	return err;
}

/* perf_output_begin() for a held buffer */
int perf_buffer_output_begin(struct perf_output_handle *handle, struct perf_buffer *rb,
			     struct perf_event *event, unsigned int size)
{
	unsigned long offset;

	preempt_disable();

	/* A child event that is removed at exec() reports from any CPU. */
	if (unlikely(perf_buffer_refuses_events(rb) ||
		     (rb->held->cpu != smp_processor_id() && rb->held->cpu != -1)))
		return perf_buffer_output_fail(rb, event, false);

	if (unlikely(!perf_buffer_reserve(rb, size, false, &offset)))
		return perf_buffer_output_fail(rb, event, true);

	perf_buffer_seek(handle, rb, offset);
	handle->event = event;
	handle->flags = 0;
	if (unlikely(perf_flush_needed(rb->held)))
		perf_flush_claim(rb->held, false);
	return 0;
}

void perf_buffer_output_end(struct perf_buffer *rb)
{
	__perf_buffer_output_end(rb);
	preempt_enable();
}

/* For a caller of perf_output_begin() that puts @nr records in the space. */
void perf_output_count_records(struct perf_output_handle *handle, unsigned int nr)
{
	struct perf_held *held = handle->rb->held;

	if (held && nr > 1)
		local64_add(nr - 1, perf_counter(&held->control->data_records));
}

/* perf_buffer_write() for @size bytes in @parts. The caller keeps other CPUs out. */
int perf_buffer_write_parts(struct perf_buffer *rb, const struct kvec *parts, unsigned int size)
{
	struct perf_output_handle handle;
	unsigned long offset;

	if (perf_buffer_has_state(rb, REFUSING))
		return perf_buffer_drop(rb);

	if (!perf_buffer_reserve(rb, size, false, &offset))
		return perf_buffer_overrun(rb);

	if (perf_flush_needed(rb->held))
		perf_flush_claim(rb->held, true);

	perf_buffer_seek(&handle, rb, offset);
	for (unsigned int left = size; left; left -= parts++->iov_len)
		__output_copy(&handle, parts->iov_base, parts->iov_len);

	__perf_buffer_output_end(rb);
	perf_roster_count(rb->held);
	return 0;
}

/* For any record but the usual: short, in one page, and for a ring that needs no flush */
static noinline int perf_buffer_write_one(struct perf_buffer *rb,
					  const struct perf_event_header *record, bool tried)
{
	unsigned int size = record->size;

	if (tried)
		perf_buffer_back_out(rb);

	if (!size || !IS_ALIGNED(size, sizeof(u64)))
		return -EINVAL;

	return perf_buffer_write_parts(rb, &(struct kvec){ (void *)record, size }, size);
}

/**
 * perf_buffer_write - add a record to a buffer, with no event
 * @rb: A buffer of the current CPU.
 * @record: The whole record. Its size is a multiple of 8.
 *
 * Use perf_buffer_describe() to tell readers what the records are.
 *
 * Context: Any context, NMI and machine check included, but not noinstr code.
 * It may interrupt itself, and it works on a CPU that is not online.
 * Return: 0; -EINVAL for a bad size; -EXDEV on the wrong CPU; or -ENOSPC if the
 * buffer is stopped, full or too small, which readers see as a lost record, or if
 * it is frozen, which they see as a gap.
 */
int perf_buffer_write(struct perf_buffer *rb, const struct perf_event_header *record)
{
	struct perf_output_handle handle __uninitialized;
	unsigned int size = record->size;
	unsigned long offset;

	guard(preempt)();

	if (unlikely(rb->held->cpu != smp_processor_id()))
		return -EXDEV;

	if (unlikely(!is_short_copy(size) || !IS_ALIGNED(size, sizeof(u64)) ||
		     rb->held->write_through || perf_buffer_has_state(rb, REFUSING)))
		return perf_buffer_write_one(rb, record, false);

	if (unlikely(!perf_buffer_reserve(rb, size, true, &offset)))
		return perf_buffer_write_one(rb, record, true);

	perf_buffer_seek(&handle, rb, offset);
	memcpy_short(handle.addr, record, size);
	__perf_buffer_commit(rb);
	return 0;
}
EXPORT_SYMBOL_GPL(perf_buffer_write);
