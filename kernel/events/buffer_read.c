// SPDX-License-Identifier: GPL-2.0
/*
 * Reading a held buffer in the kernel: as records, as AUX data, or as an image.
 * This is the reader's side of the diagrams in buffer_write.c and buffer_aux.c.
 */
#include <linux/slab.h>
#include <linux/string.h>

#include "buffer.h"

struct perf_buffer_reader {
	struct perf_buffer	*rb;
	u64			head;		/* the copy ends here */
	u64			records;	/* copied, or reported as overwritten */
	u64			dropped;	/* reported */

	struct perf_account	account;
	void			*copy;		/* newest first */
	size_t			capacity;
	size_t			left;		/* bytes not yet returned */
	u16			next_size;	/* of the last record in those */

	struct {
		struct perf_event_header	header;
		u64				id;
		u64				count;
	} lost;
};

static u64 read_counter(__u64 *field)
{
	return local64_read(perf_counter(field));
}

static struct perf_position perf_buffer_position(struct perf_buffer *rb)
{
	struct perf_buffer_control *control = rb->held->control;
	struct perf_position pos;
	int tries = 64;

	/* The writer may be the context that we interrupted, so do not wait. */
	do {
		pos.head = perf_held_head(rb);
		smp_rmb(); /* C, matches B */
		pos.records = read_counter(&control->data_records);
		smp_rmb(); /* D, matches A */
		pos.exact = read_counter(&control->data_reserve) == pos.head;
	} while (!pos.exact && --tries);

	return pos;
}

static u64 perf_buffer_reserved(struct perf_buffer *rb)
{
	smp_rmb(); /* D, matches A */
	return read_counter(&rb->held->control->data_reserve);
}

/* From a ring of @nr chunks of 1 << @shift bytes, which may change meanwhile. */
static void copy_ring(void *to, void **chunks, unsigned long nr, unsigned int shift,
		      unsigned long offset, size_t size)
{
	while (size) {
		void *from = chunks[(offset >> shift) & (nr - 1)] + (offset & (BIT(shift) - 1));
		size_t len = min(size, PAGE_SIZE - offset_in_page(offset));

		data_race(memcpy(to, from, len)); /* the caller checks afterwards */
		to += len;
		offset += len;
		size -= len;
		cond_resched();
	}
}

static void copy_data(void *to, struct perf_buffer *rb, unsigned long offset, size_t size)
{
	copy_ring(to, rb->data_pages, rb->nr_pages, PAGE_SHIFT + page_order(rb), offset, size);
}

static void copy_aux(void *to, struct perf_buffer *rb, unsigned long offset, size_t size)
{
	copy_ring(to, rb->aux_pages, rb->aux_nr_pages, PAGE_SHIFT, offset, size);
}

/**
 * perf_buffer_reader_open - start to read a buffer, from its oldest record
 * @rb: The buffer. The reader takes a reference.
 *
 * Readers do not affect the buffer or each other. One takes memory for the
 * records that it is behind by, and charges it to the current user.
 *
 * Context: Process context. May sleep.
 * Return: The reader, or ERR_PTR(-ENOMEM).
 */
struct perf_buffer_reader *perf_buffer_reader_open(struct perf_buffer *rb)
{
	struct perf_buffer_reader *reader = kzalloc(sizeof(*reader), GFP_KERNEL_ACCOUNT);

	if (!reader)
		return ERR_PTR(-ENOMEM);

	perf_account_open(&reader->account, PERF_PAYER_READER);
	reader->rb = perf_buffer_get(rb);
	reader->lost.header.type = PERF_RECORD_LOST;
	reader->lost.header.size = sizeof(reader->lost);
	return reader;
}
EXPORT_SYMBOL_GPL(perf_buffer_reader_open);

/**
 * perf_buffer_reader_close - free a reader
 * @reader: The reader, or NULL.
 *
 * Context: Process context.
 */
void perf_buffer_reader_close(struct perf_buffer_reader *reader)
{
	if (!reader)
		return;

	perf_buffer_put(reader->rb);
	kvfree(reader->copy);
	perf_account_close(&reader->account);
	kfree(reader);
}
EXPORT_SYMBOL_GPL(perf_buffer_reader_close);

/* Bytes of the ring that the reader has returned or missed. */
u64 perf_buffer_reader_position(struct perf_buffer_reader *reader)
{
	return reader->head - reader->left;
}

/*
 * Sizes lead from the newest record to the oldest. Move each to the next older
 * record, and they lead the other way. Returns how many records are whole.
 */
static u64 reader_reverse(struct perf_buffer_reader *reader, size_t valid)
{
	struct perf_event_header *record;
	u64 nr = 0;

	reader->left = 0;
	while (valid - reader->left >= sizeof(*record)) {
		record = reader->copy + reader->left;
		if (record->size < sizeof(*record) || record->size > valid - reader->left)
			break;

		reader->left += record->size;
		swap(record->size, reader->next_size);
		nr++;
	}
	return nr;
}

/* Also counts the records that were overwritten before those that it copies. */
static int reader_fill(struct perf_buffer_reader *reader)
{
	struct perf_buffer *rb = reader->rb;
	struct perf_position pos = perf_buffer_position(rb);
	u64 ring = perf_data_size(rb), ahead;
	size_t size = min(pos.head - reader->head, ring);
	int err;

	if (size > reader->capacity) {
		reader->capacity = 0;
		err = perf_account_realloc(&reader->account, &reader->copy,
					   roundup_pow_of_two(size));
		if (err)
			return err;
		reader->capacity = roundup_pow_of_two(size);
	}

	copy_data(reader->copy, rb, -pos.head, size);
	ahead = min(perf_buffer_reserved(rb) - pos.head, ring);

	reader->records += reader_reverse(reader, min_t(u64, size, ring - ahead));
	reader->head = pos.head;

	/* Only a damaged ring has more records than it has counted. */
	if (pos.exact && pos.records > reader->records) {
		reader->lost.count = pos.records - reader->records;
		reader->records = pos.records;
	}
	return 0;
}

/**
 * perf_buffer_reader_next - get the next record, oldest first
 * @reader: The reader.
 *
 * Records that the reader missed come as a PERF_RECORD_LOST with id 0 and no
 * sample_id. While a writer is busy, that can be later than the loss.
 *
 * Context: Process context. May sleep. One caller at a time for a reader.
 * Return: A copy of the record, valid until the next call; NULL if there is none
 * for now; or an ERR_PTR(): -ENOMEM, or -EPERM over twice RLIMIT_MEMLOCK.
 */
const struct perf_event_header *perf_buffer_reader_next(struct perf_buffer_reader *reader)
{
	struct perf_event_header *record;

	if (!reader->left) {
		int err;

		reader->lost.count = 0;
		err = reader_fill(reader);
		if (err)
			return ERR_PTR(err);

		/* A buffer that is full refuses records after those that it has. */
		if (!reader->left) {
			u64 dropped = read_counter(&reader->rb->held->control->data_dropped);

			reader->lost.count += dropped - reader->dropped;
			reader->dropped = dropped;
		}

		if (reader->lost.count)
			return &reader->lost.header;

		if (!reader->left)
			return NULL;
	}

	reader->left -= reader->next_size;
	record = reader->copy + reader->left;
	swap(record->size, reader->next_size);
	return record;
}
EXPORT_SYMBOL_GPL(perf_buffer_reader_next);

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
		seq = read_counter(aux_seq);
		good = !(seq & 1);
		if (good || !pause || paused) {
			smp_rmb(); /* C, matches B */
			copy(rb, data);
			smp_rmb(); /* D, matches A */
			good = good && read_counter(aux_seq) == seq;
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
	copy_aux(req->buf, rb, head - req->copied, req->copied);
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
		copy_aux(image + (rb->aux_pgoff << PAGE_SHIFT), rb, 0, perf_aux_size(rb));

	pos = perf_buffer_position(rb);
	copy_data(image + PAGE_SIZE, rb, 0, perf_data_size(rb));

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
