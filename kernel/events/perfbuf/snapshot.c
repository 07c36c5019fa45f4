// SPDX-License-Identifier: GPL-2.0
/*
 * Copying an AUX ring, or a whole image. Hardware gives no way to tell what it has
 * overwritten during a copy, so its events are held back for that time.
 * This is the reader's side of the diagram in aux_ring.c.
 */
#include <linux/string.h>

#include "account.h"
#include "desc.h"
#include "object.h"
#include "read.h"
#include "snapshot.h"
#include "state.h"

/*
 * Run @copy on an AUX ring that is at rest. If hardware writes it and @pause is
 * set, hold its events back for that time. Returns whether the copy is good.
 */
static bool with_aux_at_rest(struct perf_buffer *rb, bool pause,
			     void (*copy)(struct perf_buffer *rb, void *data), void *data)
{
	__u64 *aux_seq = &rb->held->control->aux_seq;
	bool paused = false, good;
	u64 seq;

	for (;;) {
		seq = perf_counter_read(aux_seq);
		good = !(seq & 1);
		if (good || !pause || paused) {
			smp_rmb(); /* C, matches B */
			copy(rb, data);
			smp_rmb(); /* D, matches A */
			good = good && perf_counter_read(aux_seq) == seq;
		}
		if (good || !pause || paused)
			break;

		mutex_lock(&rb->held->state_mutex);
		__perf_buffer_set_state(rb, PERF_BUFFER_STATE_SNAPSHOT, 0);
		paused = true;
	}

	if (paused) {
		__perf_buffer_set_state(rb, 0, PERF_BUFFER_STATE_SNAPSHOT);
		mutex_unlock(&rb->held->state_mutex);
	}
	return good;
}

/* Some drivers count the head modulo the size. The pages start out as zeros. */
static bool aux_has_wrapped(struct perf_buffer *rb, unsigned long head)
{
	if (head >= perf_aux_size(rb))
		return true;

	for (; rb->aux_overwrite && head < perf_aux_size(rb); head = PAGE_ALIGN(head + 1)) {
		if (memchr_inv(rb->aux_pages[head >> PAGE_SHIFT] + offset_in_page(head), 0,
			       PAGE_SIZE - offset_in_page(head)))
			return true;
		cond_resched();
	}
	return false;
}

struct aux_request {
	void	*buf;
	size_t	size;
	size_t	copied;
};

static void copy_newest_aux(struct perf_buffer *rb, void *data)
{
	unsigned long head = READ_ONCE(rb->aux_head);
	struct aux_request *req = data;

	req->copied = min_t(size_t, req->size,
			    aux_has_wrapped(rb, head) ? perf_aux_size(rb) : head);
	perf_buffer_copy_aux(req->buf, rb, head - req->copied, req->copied);
}

/**
 * perf_buffer_read_aux - copy the newest data of a buffer's AUX ring
 * @rb: The buffer.
 * @buf: Where to put it, oldest byte first.
 * @size: The most to copy.
 *
 * Events that are writing the ring pause for the copy, which leaves a gap.
 *
 * Context: Process context, with no perf lock held. May sleep.
 * Return: The number of bytes; -ENODATA if there is no AUX ring; or -EAGAIN if
 * an event started during the copy.
 */
ssize_t perf_buffer_read_aux(struct perf_buffer *rb, void *buf, size_t size)
{
	struct aux_request req = { .buf = buf, .size = size };

	scoped_guard(mutex, &rb->held->lock) {
		if (!rb_has_aux(rb))
			return -ENODATA;
	}

	return with_aux_at_rest(rb, true, copy_newest_aux, &req) ? req.copied : -EAGAIN;
}
EXPORT_SYMBOL_GPL(perf_buffer_read_aux);

/* The data ring too, as its records have to cover the time of the AUX data. */
void perf_buffer_copy_rings(struct perf_buffer *rb, void *image)
{
	struct perf_buffer_control *control = image + PERF_BUFFER_CONTROL_OFFSET;
	struct perf_event_mmap_page *page = image;
	struct perf_position pos;

	data_race(memcpy(image, rb->user_page, PAGE_SIZE)); /* corrected below */
	if (rb_has_aux(rb))
		perf_buffer_copy_aux(image + (rb->aux_pgoff << PAGE_SHIFT), rb, 0,
				     perf_aux_size(rb));

	pos = perf_buffer_position(rb);
	perf_buffer_copy_data(image + PAGE_SIZE, rb, 0, perf_data_size(rb));

	page->data_head = -pos.head;
	control->data_records = pos.records;
	control->data_reserve = perf_buffer_reserved(rb);
	control->state &= ~PERF_BUFFER_STATE_SNAPSHOT;
}

/*
 * Copy the image of a published buffer, into memory from perf_account_realloc().
 * Without @pause, AUX data that is being written is marked so. The copy goes to
 * kernel memory, so that no page fault can keep the events waiting.
 */
ssize_t perf_buffer_snapshot(struct perf_buffer *rb, bool pause, struct perf_account *account,
			     void **image)
{
	struct perf_held *held = rb->held;
	struct perf_buffer_control *control;
	size_t size;
	int err;

	/* Again if the descriptor has grown, which it cannot do for long. */
	for (;;) {
		size = perf_image_size(rb);
		err = perf_account_realloc(account, image, size);
		if (err)
			return err;

		control = *image + PERF_BUFFER_CONTROL_OFFSET;
		if (!with_aux_at_rest(rb, pause, perf_buffer_copy_rings, *image))
			control->aux_seq |= 1;

		perf_desc_refresh(held);

		scoped_guard(mutex, &held->lock) {
			if (size == perf_image_size(rb)) {
				perf_desc_copy(held, *image);
				return size;
			}
		}
	}
}
