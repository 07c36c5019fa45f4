// SPDX-License-Identifier: GPL-2.0
/*
 * Reading the records of a held buffer in the kernel.
 * This is the reader's side of the diagram in write.c.
 */
#include <linux/slab.h>
#include <linux/string.h>

#include "account.h"
#include "object.h"
#include "read.h"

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

struct perf_position perf_buffer_position(struct perf_buffer *rb)
{
	struct perf_buffer_control *control = rb->held->control;
	struct perf_position pos;
	int tries = 64;

	/* The writer may be the context that we interrupted, so do not wait. */
	do {
		pos.head = perf_held_head(rb);
		smp_rmb(); /* C, matches B */
		pos.records = perf_counter_read(&control->data_records);
		smp_rmb(); /* D, matches A */
		pos.exact = perf_counter_read(&control->data_reserve) == pos.head;
	} while (!pos.exact && --tries);

	return pos;
}

u64 perf_buffer_reserved(struct perf_buffer *rb)
{
	smp_rmb(); /* D, matches A */
	return perf_counter_read(&rb->held->control->data_reserve);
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

void perf_buffer_copy_data(void *to, struct perf_buffer *rb, unsigned long offset, size_t size)
{
	copy_ring(to, rb->data_pages, rb->nr_pages, PAGE_SHIFT + page_order(rb), offset, size);
}

void perf_buffer_copy_aux(void *to, struct perf_buffer *rb, unsigned long offset, size_t size)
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

	perf_buffer_copy_data(reader->copy, rb, -pos.head, size);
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
			u64 dropped = perf_counter_read(&reader->rb->held->control->data_dropped);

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
