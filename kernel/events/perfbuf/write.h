/* SPDX-License-Identifier: GPL-2.0 */
/* Writing records to a held buffer. write.c explains the barriers. */
#ifndef _PERFBUF_WRITE_H
#define _PERFBUF_WRITE_H

#include "flush.h"
#include "object.h"

/* In the other states, events are disabled. */
#define PERF_BUFFER_REFUSING_EVENTS	(PERF_BUFFER_STATE_FULL | PERF_BUFFER_STATE_FROZEN)

struct kvec;

void perf_buffer_arm(struct perf_held *held);
void perf_buffer_wake(struct perf_buffer *rb, u64 head);
int perf_buffer_drop(struct perf_buffer *rb);
void perf_buffer_back_out(struct perf_buffer *rb);
int perf_buffer_write_parts(struct perf_buffer *rb, const struct kvec *parts, unsigned int size);

/* rb->held->control, for those who have the page at hand */
static __always_inline struct perf_buffer_control *
perf_control_in(struct perf_event_mmap_page *page)
{
	return (void *)page + PERF_BUFFER_CONTROL_OFFSET;
}

static __always_inline bool perf_buffer_has_state(struct perf_buffer *rb, u32 states)
{
	return READ_ONCE(perf_control_in(rb->user_page)->state) & states;
}

/*
 * Claim @size bytes at @offset, which is not yet wrapped. With preemption off.
 * With @in_page, they may not cross a page. Even a failure has to be committed.
 */
static __always_inline bool
perf_buffer_reserve(struct perf_buffer *rb, unsigned int size, bool in_page, unsigned long *offset)
{
	struct perf_event_mmap_page *page = rb->user_page;
	local64_t *reserve = perf_counter(&perf_control_in(page)->data_reserve);
	u64 limit = perf_data_size(rb);
	s64 old;

	/* Whoever interrupts this leaves the count as it was. */
	barrier();
	rb->nest++;
	barrier();

	/*
	 * Published records may be overwritten. Those of the writers that we
	 * interrupted may not, as they would then store on top of ours.
	 */
	if (likely(rb->overwrite))
		limit -= perf_counter_read(&page->data_head);

	old = local64_read(reserve);
	do {
		*offset = -(unsigned long)(old + size);
		if (unlikely(old + size > limit ||
			     (in_page && offset_in_page(*offset) + size > PAGE_SIZE)))
			return false;
	} while (!local64_try_cmpxchg(reserve, &old, old + size));

	smp_wmb(); /* A, matches D */
	if (in_page || likely(size))
		local64_inc(perf_counter(&perf_control_in(page)->data_records));
	return true;
}

static __always_inline void
perf_buffer_seek(struct perf_output_handle *handle, struct perf_buffer *rb, unsigned long offset)
{
	unsigned int page_shift = PAGE_SHIFT + page_order(rb);
	unsigned int page = (offset >> page_shift) & (rb->nr_pages - 1);

	offset &= (1UL << page_shift) - 1;
	handle->rb = rb;
	handle->page = page;
	handle->addr = rb->data_pages[page] + offset;
	handle->size = (1UL << page_shift) - offset;
}

static __always_inline void __perf_buffer_commit(struct perf_buffer *rb)
{
	struct perf_event_mmap_page *page = rb->user_page;
	local64_t *reserve = perf_counter(&perf_control_in(page)->data_reserve);
	unsigned int nest = READ_ONCE(rb->nest);
	u64 head;

	if (unlikely(nest > 1)) {
		WRITE_ONCE(rb->nest, nest - 1);
		return;
	}

	/* A writer that nests while we publish leaves its record to us. */
	for (;;) {
		barrier();
		head = local64_read(reserve);
		smp_wmb(); /* B, matches C */
		local64_set(perf_counter(&page->data_head), -head);
		barrier();
		WRITE_ONCE(rb->nest, 0);
		barrier();
		if (likely(head == local64_read(reserve)))
			break;
		WRITE_ONCE(rb->nest, 1);
	}

	smp_mb(); /* E, matches F: we see the reader, or it sees the head */
	if (unlikely(READ_ONCE(rb->held->wakeup.armed)))
		perf_buffer_wake(rb, head);
}

static __always_inline bool perf_buffer_refuses_events(struct perf_buffer *rb)
{
	return rb->paused || perf_buffer_has_state(rb, PERF_BUFFER_REFUSING_EVENTS);
}

/*
 * Room in one piece, for a record of an event that is active on this CPU. With preemption off.
 * After NULL, nothing has been counted, and perf_output_begin() may yet succeed.
 */
static __always_inline void *perf_buffer_try_output(struct perf_buffer *rb, unsigned int size)
{
	struct perf_output_handle handle __uninitialized;
	unsigned long offset;

	if (unlikely(perf_buffer_refuses_events(rb)))
		return NULL;

	if (unlikely(!perf_buffer_reserve(rb, size, true, &offset))) {
		perf_buffer_back_out(rb);
		return NULL;
	}

	if (unlikely(perf_flush_needed(rb->held)))
		perf_flush_claim(rb->held, false);

	perf_buffer_seek(&handle, rb, offset);
	return handle.addr;
}

static __always_inline void __perf_buffer_output_end(struct perf_buffer *rb)
{
	__perf_buffer_commit(rb);
	if (unlikely(perf_flush_needed(rb->held)))
		perf_flush_commit(rb->held);
}

#endif /* _PERFBUF_WRITE_H */
