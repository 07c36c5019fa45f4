// SPDX-License-Identifier: GPL-2.0
/*
 * The AUX ring of a held buffer.
 *
 * The pages last as long as the buffer. The driver's data for them, aux_priv,
 * lasts only while one of its events is attached, because only an event keeps
 * the driver's module loaded. The ring counts as mapped for that time.
 */
#include <linux/rculist.h>
#include <linux/slab.h>

#include "account.h"
#include "aux_ring.h"
#include "desc.h"
#include "flush.h"
#include "object.h"

bool perf_buffer_has_aux_writer(struct perf_buffer *rb)
{
	struct perf_event *event = rb->held->sole_event;

	if (event)
		return has_aux(event);

	guard(rcu)();
	list_for_each_entry_rcu(event, &rb->event_list, rb_entry) {
		if (has_aux(event))
			return true;
	}
	return false;
}

/* Make the ring ready for @event, which is about to be attached. */
int perf_buffer_aux_connect(struct perf_buffer *rb, struct perf_event *event)
{
	lockdep_assert_held(&rb->held->lock);

	if (!rb_has_aux(rb) || !has_aux(event))
		return 0;

	if (!(event->pmu->capabilities & PERF_PMU_CAP_AUX_HELD))
		return -EOPNOTSUPP;

	if (!rb->aux_priv) {
		rb->aux_priv = event->pmu->setup_aux(event, rb->aux_pages, rb->aux_nr_pages,
						     rb->aux_overwrite);
		if (!rb->aux_priv)
			return -ENOMEM;
		rb->free_aux = event->pmu->free_aux;
	}

	rb_set_aux_mapped(rb, true);
	return 0;
}

/* An event leaves only when it is dead, so the last one leaves nothing running. */
void perf_buffer_aux_disconnect(struct perf_buffer *rb)
{
	lockdep_assert_held(&rb->held->lock);

	if (!rb->aux_priv || perf_buffer_has_aux_writer(rb))
		return;

	rb_set_aux_mapped(rb, false);
	rb->free_aux(rb->aux_priv);
	rb->free_aux = NULL;
	rb->aux_priv = NULL;
}

/* Where a PMU can be unregistered under its events. @event no longer runs. */
void perf_buffer_lose_pmu(struct perf_event *event)
{
	guard(mutex)(&event->rb->held->lock);
	event->pmu = NULL;
	perf_buffer_aux_disconnect(event->rb);
}

/* For a buffer with a page source. The driver comes later, if at all. */
int perf_buffer_alloc_aux_pages(struct perf_buffer *rb, int nr_pages)
{
	struct perf_held *held = rb->held;
	void **pages;
	int err;

	pages = kvcalloc(nr_pages, sizeof(*pages), held->account.gfp);
	if (!pages)
		return -ENOMEM;

	err = held->source->alloc(held, PERF_PART_AUX, pages, nr_pages);
	if (err) {
		kvfree(pages);
		return err;
	}

	refcount_set(&rb->aux_refcount, 1);
	rb->aux_overwrite = rb->overwrite;
	rb->aux_pages = pages;
	rb->aux_pgoff = perf_desc_pgoff(rb);
	rb->aux_nr_pages = nr_pages;
	return 0;
}

/* As __rb_alloc_aux() tells a driver. One that cannot overwrite takes turns with two halves. */
static void mark_contiguous(struct perf_buffer *rb)
{
	int order = max(ilog2(rb->aux_nr_pages) - !rb->overwrite, 0);

	for (int i = 0; order && i < rb->aux_nr_pages; i += 1 << order) {
		SetPagePrivate(virt_to_page(rb->aux_pages[i]));
		set_page_private(virt_to_page(rb->aux_pages[i]), order);
	}
}

static int alloc_pages_for(struct perf_buffer *rb, struct perf_event *event, int nr_pages,
			   long watermark)
{
	struct perf_held *held = rb->held;
	struct perf_aux_info aux = {};
	int err;

	if (!held->source)
		return __rb_alloc_aux(rb, event, perf_desc_pgoff(rb), nr_pages, watermark,
				      rb->overwrite ? 0 : RING_BUFFER_WRITABLE, held->account.gfp);

	/* Nothing could tell the lines that a reset has lost from the others. */
	if (event->pmu->aux_info)
		event->pmu->aux_info(event, &aux);
	if (!aux.uncached)
		return -ENXIO;

	held->aux_contiguous = event->pmu->capabilities & PERF_PMU_CAP_AUX_NO_SG;
	if (held->aux_contiguous && ilog2(nr_pages) > MAX_PAGE_ORDER)
		return -ENOMEM;

	if (!rb->overwrite)
		rb->aux_watermark = watermark ?: (long)nr_pages << (PAGE_SHIFT - 1);

	err = perf_buffer_alloc_aux_pages(rb, nr_pages);
	if (!err && held->aux_contiguous)
		mark_contiguous(rb);
	return err;
}

/**
 * rb_alloc_aux - give a buffer an AUX ring
 * @rb: A buffer from perf_buffer_alloc() that is not yet published.
 * @event: An event of the PMU that will write the ring. It can be attached to
 *	@rb before or after, and should not be enabled until both are done.
 * @pgoff: Where the ring starts in the image, which is right after the data
 *	ring; or 0.
 * @nr_pages: Pages of AUX ring: a power of two, up to 1 GiB.
 * @watermark: As perf_event_attr::aux_watermark.
 * @flags: PERF_BUFFER_KEEP_OLDEST if @rb has it, otherwise 0.
 *
 * The ring is charged like the rest of the buffer, and freed with it.
 *
 * Context: Process context. May sleep.
 * Return: 0; -EOPNOTSUPP if the PMU has no AUX area, or lacks PERF_PMU_CAP_AUX_HELD;
 * -EBUSY if @rb has a ring or is published; -EINVAL for a bad argument or another
 * PMU's buffer; -ENODEV if the PMU has been unregistered; -ENXIO if @rb is to survive
 * a reset and the PMU writes by way of the caches; or as perf_buffer_alloc().
 */
int rb_alloc_aux(struct perf_buffer *rb, struct perf_event *event,
		 pgoff_t pgoff, int nr_pages, long watermark, int flags)
{
	struct perf_held *held = rb->held;
	int err;

	/* As for mmap(), this keeps the PMU from going away. */
	guard(mutex)(&event->mmap_mutex);
	if (perf_event_is_gone(event))
		return -ENODEV;

	if (!has_aux(event) || !(event->pmu->capabilities & PERF_PMU_CAP_AUX_HELD))
		return -EOPNOTSUPP;

	err = perf_buffer_check_pages(nr_pages);
	if (err)
		return err;

	guard(mutex)(&held->lock);

	if (rb_has_aux(rb) || held->published)
		return -EBUSY;

	if ((pgoff && pgoff != perf_desc_pgoff(rb)) || watermark < 0 ||
	    flags != (held->control->flags & PERF_BUFFER_KEEP_OLDEST) || event->cpu != held->cpu ||
	    (held->sources.aux_type && held->sources.aux_type != event->pmu->type))
		return -EINVAL;

	err = perf_account_charge(&held->account, nr_pages);
	if (err)
		return err;

	err = alloc_pages_for(rb, event, nr_pages, watermark);
	if (!err) {
		err = perf_desc_add_pmu_info(held, event);
		if (err)
			perf_buffer_free_aux_pages(rb);
	}
	if (err) {
		perf_account_uncharge(&held->account, nr_pages);
		return err;
	}

	held->sources.aux_type = event->pmu->type;
	held->desc.aux_epoch = READ_ONCE(perf_clock_epoch);
	rb->user_page->aux_offset = rb->aux_pgoff << PAGE_SHIFT;
	rb->user_page->aux_size = perf_aux_size(rb);
	held->control->desc_offset = perf_desc_pgoff(rb) << PAGE_SHIFT;

	if (perf_buffer_has_aux_writer(rb))
		return perf_buffer_aux_connect(rb, event);

	perf_buffer_aux_disconnect(rb);
	return 0;
}
EXPORT_SYMBOL_GPL(rb_alloc_aux);

/*
 * An image has one conversion from cycles to time, and suspend changes it. Data
 * from before would decode to wrong times, and from those to wrong tasks. It is
 * dropped only here, so a ring that is not written again keeps it.
 */
static void perf_buffer_aux_new_epoch(struct perf_buffer *rb)
{
	int i;

	for (i = 0; i < rb->aux_nr_pages; i++) {
		clear_page(rb->aux_pages[i]);
		perf_held_flush(rb->held, rb->aux_pages[i], PAGE_SIZE);
	}

	rb->aux_head = 0;
	WRITE_ONCE(rb->user_page->aux_head, 0);
	perf_desc_aux_reset(rb->held);
}

/* One word, which needs no desc_seq. A trace from before a suspend keeps its own. */
static void date_trace(struct perf_held *held)
{
	if (held->desc.aux_epoch == READ_ONCE(perf_clock_epoch))
		WRITE_ONCE(held->desc.head->clock.ref_cycles, get_cycles());
}

/*
 * Hardware publishes no position while it runs, so all that a reader can check
 * is that it did not run:
 *
 *   kernel				reader
 *
 *   INC ->aux_seq			S = LOAD ->aux_seq, which is even
 *   smp_wmb()		(A)		smp_rmb()	(C)
 *   STORE $aux, ->aux_head		LOAD $aux, ->aux_head
 *   smp_wmb()		(B)		smp_rmb()	(D)
 *   INC ->aux_seq			LOAD ->aux_seq, which is S
 */
void perf_buffer_aux_begin(struct perf_buffer *rb)
{
	struct perf_held *held = rb->held;

	local64_inc(perf_counter(&held->control->aux_seq));
	smp_wmb(); /* A, matches D */

	if (unlikely(perf_buffer_state(rb) & PERF_BUFFER_STATE_BLOCKED))
		atomic_andnot(PERF_BUFFER_STATE_BLOCKED, perf_held_state(held));

	if (unlikely(held->desc.aux_epoch != READ_ONCE(perf_clock_epoch)) &&
	    held->sources.aux_timed && rb->aux_overwrite && !in_nmi() &&
	    !(perf_buffer_state(rb) & PERF_BUFFER_STATE_FROZEN))
		perf_buffer_aux_new_epoch(rb);

	date_trace(held);
	perf_flush_control(held);
}

void perf_buffer_aux_end(struct perf_buffer *rb, bool full)
{
	if (full && !rb->aux_overwrite)
		atomic_or(PERF_BUFFER_STATE_FULL, perf_held_state(rb->held));

	date_trace(rb->held);
	perf_held_flush(rb->held, &rb->user_page->aux_head, sizeof(u64));
	smp_wmb(); /* B, matches C */
	local64_inc(perf_counter(&rb->held->control->aux_seq));
	perf_flush_control(rb->held);
}

/*
 * For a driver whose hardware is kept from tracing in mid-transaction, and let
 * go again. PERF_AUX_FLAG_PARTIAL tells only at the stop, and not when.
 */
void perf_aux_output_blocked(struct perf_output_handle *handle, bool blocked)
{
	struct perf_held *held = handle->rb->held;

	if (held && blocked)
		atomic_or(PERF_BUFFER_STATE_BLOCKED, perf_held_state(held));
	else if (held)
		atomic_andnot(PERF_BUFFER_STATE_BLOCKED, perf_held_state(held));
}

/* For a driver that is about to let its hardware write. If this is so, it must not. */
bool perf_aux_output_frozen(struct perf_output_handle *handle)
{
	const u32 frozen = PERF_BUFFER_STATE_FROZEN | PERF_BUFFER_STATE_CRASHED;

	return handle->event && handle->rb->held && perf_buffer_state(handle->rb) & frozen;
}

/* For a driver whose hardware would go on tracing in a guest. If this is so, it must not. */
bool perf_aux_output_host_only(struct perf_output_handle *handle)
{
	struct perf_event *event = READ_ONCE(handle->event);

	return event && event->attr.exclude_guest && handle->rb->held;
}
