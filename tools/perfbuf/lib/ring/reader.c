// SPDX-License-Identifier: GPL-2.0
/*
 * Reading a data ring that is written backward, and maybe still is.
 *
 * A position counts bytes written: the record that brought the count to P
 * starts at ring offset -P, and older ones follow it. Boundaries can only be
 * found from the newest record on, but records are wanted oldest first. So a
 * refresh walks the new span once and cuts it into chunks of whole records,
 * and delivery takes the chunks last to first, reversing each. That needs one
 * window of memory, whatever the size of the ring.
 *
 * Bytes from a live ring count only if data_reserve, loaded after the copy,
 * shows that no writer had claimed them again. A span of moderate size is
 * copied at once, so that a slow consumer gets it whole, and is one chunk.
 */
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/ring/reader.h"

#define WINDOW		(64 << 10)	/* holds any record */
#define STAGE_MAX	(32 << 20)
#define SPINS		64
#define TRIES		(SPINS + 200)
#define NESTING_MAX	8

struct chunk {
	__u64 top;			/* position of its newest record */
	__u32 size, nr;
};

struct counters {
	__u64 head, records, reserve, dropped, stale;
	bool exact;			/* @records is the number of records below @head */
};

static int load_counters(struct perfbuf_buffer *buffer, struct counters *c)
{
	struct perfbuf_source *source = buffer->source;
	bool final = !source->control ||
		     (buffer->state & (PERF_BUFFER_STATE_CRASHED | PERF_BUFFER_STATE_ENDED));

	for (int i = 0; i < TRIES; i++) {
		/* Each load is an acquire, so they happen in this order. */
		int err = perfbuf__load(source, PAGE_FIELD(data_head), &c->head) ?:
			  perfbuf__load(source, CONTROL_FIELD(data_records), &c->records) ?:
			  perfbuf__load(source, CONTROL_FIELD(data_reserve), &c->reserve) ?:
			  perfbuf__load(source, CONTROL_FIELD(data_dropped), &c->dropped) ?:
			  perfbuf__load(source, CONTROL_FIELD(data_stale), &c->stale);

		if (err)
			return err;
		c->head = -c->head;
		c->exact = final || c->reserve == c->head;
		if (c->exact)
			break;
		if (i >= SPINS)
			usleep(500);
	}
	if (c->head % 8 || c->reserve < c->head || c->records > c->reserve / 8)
		return perfbuf__fail(EBADMSG, "the data ring's counters contradict each other");
	return 0;
}

int perfbuf__check_counters(struct perfbuf_buffer *buffer)
{
	struct counters c;

	if (buffer->source->control && !perfbuf__is_dead(buffer))
		return 0;
	return load_counters(buffer, &c);
}

int perfbuf_buffer_end(struct perfbuf_buffer *buffer, struct perfbuf_cursor *end)
{
	struct counters c;
	int err = load_counters(buffer, &c);

	if (!err)
		*end = (struct perfbuf_cursor){ c.head, c.records, c.dropped, buffer->gaps.count };
	return err;
}

static bool ring_lacks(struct perfbuf_buffer *buffer, __u64 position, size_t size)
{
	__u64 offset = -position & (buffer->data_size - 1);
	size_t first = MIN(size, buffer->data_size - offset);

	return perfbuf__lacks(buffer->source, buffer->data_offset + offset, first) ||
	       perfbuf__lacks(buffer->source, buffer->data_offset, size - first);
}

static int copy_ring(struct perfbuf_buffer *buffer, void *to, __u64 position, size_t size)
{
	struct perfbuf_source *source = buffer->source;
	__u64 offset = -position & (buffer->data_size - 1);
	size_t first = MIN(size, buffer->data_size - offset);

	return source->read(source, to, buffer->data_offset + offset, first) ?:
	       source->read(source, to + first, buffer->data_offset, size - first);
}

/* How many of the @size bytes just copied from @position on had not been claimed again. */
static __u64 intact(struct perfbuf_buffer *buffer, __u64 position, __u64 size, __u64 reserve)
{
	/* A refused write raises data_reserve for a moment, and harms nothing. */
	if (buffer->flags & PERF_BUFFER_KEEP_OLDEST)
		return size;

	/* Pairs with the writer's barrier between raising data_reserve and storing. */
	read_barrier();
	if (buffer->source->control)
		perfbuf__load(buffer->source, CONTROL_FIELD(data_reserve), &reserve);
	if (reserve < position)
		return size;
	if (reserve - position >= buffer->data_size)
		return 0;
	return MIN(size, buffer->data_size - (reserve - position));
}

/* Point reader->bytes at @position. Returns how many of @size bytes are good. */
static ssize_t view(struct perfbuf_reader *reader, __u64 position, size_t size)
{
	if (reader->staged) {
		reader->bytes = reader->memory + (reader->top - position);
		return size;
	}
	reader->bytes = reader->memory;
	return copy_ring(reader->buffer, reader->memory, position, size) ?:
	       (ssize_t)intact(reader->buffer, position, size, 0);
}

static int add_chunk(struct perfbuf_reader *reader, __u64 top, size_t size, size_t nr)
{
	if (grow(reader->chunks, reader->now.chunks_left))
		return -ENOMEM;
	reader->chunks[reader->now.chunks_left++] = (struct chunk){ top, size, nr };
	return 0;
}

struct span {
	__u64 position;			/* where the walk is, going down */
	__u64 left;			/* bytes that it may still cover */
	__u64 records;
	__u64 holes;			/* stretches of damage between those */
	bool broken;
};

static __u16 size_at(const char *record)
{
	return ((const struct perf_event_header *)record)->size;
}

/*
 * List the whole records among the first @size of reader->bytes, oldest first.
 * Returns their size. It stops early, and says so, at a size that cannot be.
 */
static size_t list_records(struct perfbuf_reader *reader, size_t size, bool *broken)
{
	const struct perf_event_header **next = reader->index_end;
	const char *at = reader->bytes, *end = at + (size & -8UL);

	*broken = false;
	while (at < end) {
		size_t step = size_at(at);

		*broken = !step || step % 8;
		if (*broken || step > (size_t)(end - at))
			break;
		*--next = (const void *)at;
		at += step;

		/* Most are as long as the last, and then the CPU need not wait for their size. */
		if ((size_t)(end - at) < 2 * step)
			continue;
		for (const char *last = end - 2 * step; at <= last; at += 2 * step) {
			if (size_at(at) != step || size_at(at + step) != step)
				break;
			*--next = (const void *)at;
			*--next = (const void *)(at + step);
		}
	}
	reader->next = next;
	return at - reader->bytes;
}

/* The same for a shared ring. Its checksums show where the next record starts after damage. */
static size_t list_sealed(struct perfbuf_reader *reader, size_t size, __u64 *holes)
{
	const struct perf_event_header **next = reader->index_end;
	size_t at = 0, done = 0;

	while (at + sizeof(struct perf_sealed_header) <= size) {
		if (!perfbuf__seal_is_good(reader->buffer, reader->bytes + at, size - at)) {
			at += 8;
			continue;
		}
		*holes += at != done;
		*--next = (const void *)(reader->bytes + at);
		at += size_at(reader->bytes + at);
		done = at;
	}
	reader->next = next;
	return done;
}

static int walk(struct perfbuf_reader *reader, struct span *span)
{
	while (span->left && !span->broken && !reader->indexed) {
		ssize_t good = view(reader, span->position,
				    reader->staged ? span->left : MIN(span->left, WINDOW));
		size_t size, nr;

		if (good < 0)
			return good;
		size = reader->shared ? list_sealed(reader, good, &span->holes) :
					list_records(reader, good, &span->broken);
		nr = reader->index_end - reader->next;
		reader->next = reader->index_end;
		if (!nr)
			break;
		if (add_chunk(reader, span->position, size, nr))
			return -ENOMEM;
		reader->indexed = reader->staged;
		span->position -= size;
		span->left -= size;
		span->records += nr;
	}
	return 0;
}

/* Sealed records have one size, which only one with a good checksum can vouch for. */
static int find_stride(struct perfbuf_reader *reader, const struct span *span)
{
	for (__u64 done = 0; done < span->left && !reader->stride; done += WINDOW) {
		ssize_t good = view(reader, span->position - done, MIN(span->left - done, WINDOW));

		if (good < 0)
			return good;
		for (ssize_t offset = 0; offset < good && !reader->stride; offset += 8) {
			const struct perf_event_header *record = (void *)reader->bytes + offset;

			if (perfbuf__seal_is_good(reader->buffer, record, good - offset))
				reader->stride = record->size;
		}
	}
	return 0;
}

static int walk_fixed(struct perfbuf_reader *reader, struct span *span)
{
	int err = find_stride(reader, span);

	if (err || !reader->stride) {
		span->broken = span->left;
		return err;
	}
	while (span->left >= reader->stride) {
		size_t nr = MIN(span->left, WINDOW) / reader->stride, size = nr * reader->stride;

		if (add_chunk(reader, span->position, size, nr))
			return -ENOMEM;
		span->position -= size;
		span->left -= size;
		span->records += nr;
	}
	return 0;
}

static void release(struct perfbuf_reader *reader)
{
	free(reader->memory);
	free(reader->index);
	reader->memory = NULL;
	reader->index = NULL;
	reader->index_end = NULL;
	reader->next = NULL;
	reader->room = 0;
	reader->now.chunks_left = 0;
}

/* A follower keeps its memory while that is about right, as new pages cost more than the copy. */
static int make_room(struct perfbuf_reader *reader, size_t size)
{
	size_t room = reader->staged ? size + size / 4 : size, nr = room / 8 + 1;

	if (size <= reader->room && size >= reader->room / 8)
		return 0;
	release(reader);
	reader->memory = malloc(room);
	reader->index = reallocarray(NULL, nr, sizeof(*reader->index));
	if (!reader->memory || !reader->index)
		return perfbuf__fail_errno();
	reader->room = room;
	reader->index_end = reader->index + nr;
	reader->next = reader->index_end;
	return 0;
}

static int take_span(struct perfbuf_reader *reader, struct span *span, __u64 reserve)
{
	struct perfbuf_buffer *buffer = reader->buffer;

	if (!span->left) {
		release(reader);
		return 0;
	}
	reader->staged = buffer->source->control && span->left <= STAGE_MAX;
	if (make_room(reader, reader->staged ? span->left : MIN(span->left, WINDOW)) ||
	    (reader->staged && copy_ring(buffer, reader->memory, span->position, span->left)))
		return -errno;
	span->left = intact(buffer, span->position, span->left, reserve);
	reader->shared = perfbuf__is_shared(buffer);
	return perfbuf__is_sealed(buffer) && !reader->shared ? walk_fixed(reader, span) :
							       walk(reader, span);
}

/* Whether the image should have every record from the cursor on */
static bool is_all_there(const struct perfbuf_reader *reader, const struct counters *c)
{
	const struct perfbuf_buffer *buffer = reader->buffer;
	__u64 from = reader->now.cursor.bytes;

	return c->reserve - from <= buffer->data_size && from >= buffer->oldest &&
	       (!buffer->source->control || perfbuf__is_dead(buffer));
}

static void count_losses(struct perfbuf_reader *reader, struct span *span, const struct counters *c)
{
	struct progress *now = &reader->now;
	__u64 known = now->cursor.records + span->records;
	__u64 skipped = span->position - now->cursor.bytes;
	__u64 missing = c->exact && c->records > known ? c->records - known : 0;

	if (reader->stride)
		missing = skipped / reader->stride;
	/* With nothing overwritten, the walk can only have stopped at a size that lies. */
	else if ((skipped || span->holes) && is_all_there(reader, c))
		span->broken = true;

	now->damaged = span->broken ? MAX(missing, 1) : MIN(span->holes, missing);
	/* The others had left the ring by then. Which they are is told by their mean size. */
	if (span->broken && missing && span->left && span->left < skipped)
		now->damaged = MIN(missing, MAX(span->left / MAX(skipped / missing, 1), 1));
	now->overwritten = missing - MIN(missing, now->damaged);
	now->uncounted = skipped && !missing && !span->broken;
	now->dropped = c->dropped > now->cursor.dropped ? c->dropped - now->cursor.dropped : 0;
	now->stale = c->stale - MIN(c->stale, MAX(now->cursor.records, c->records) - c->records);
}

/* Whether a writer has added records since the last refresh. */
bool perfbuf__reader_behind(const struct perfbuf_reader *reader)
{
	struct perfbuf_source *source = reader->buffer->source;
	__u64 head;

	return source->control && !perfbuf__load(source, PAGE_FIELD(data_head), &head) &&
	       -head != reader->head;
}

int perfbuf_reader_refresh(struct perfbuf_reader *reader, struct perfbuf_counts *counts)
{
	struct perfbuf_buffer *buffer = reader->buffer;
	struct progress *now = &reader->now;
	struct span span = {};
	struct counters c;
	int err;

	reader->refreshed = (struct progress){ .cursor = now->cursor };
	reader->indexed = false;
	perfbuf_reader_rewind(reader);

	/* The descriptor comes second, so that it has the event of every record. */
	err = load_counters(buffer, &c) ?: perfbuf_buffer_update(buffer);
	if (err)
		return err;
	if (buffer->source->fd >= 0 &&
	    ioctl(buffer->source->fd, PERF_BUFFER_IOC_SET_CURSOR, &c.head))
		return perfbuf__fail_errno();

	reader->head = c.head;
	reader->top = c.head;
	if (perfbuf__is_sealed(buffer) &&
	    ((buffer->state & PERF_BUFFER_STATE_CRASHED) || perfbuf__is_dead(buffer)) &&
	    c.reserve - c.head <= buffer->data_size && !(c.reserve % 8))
		reader->top = c.reserve;
	reader->top = MAX(reader->top, now->cursor.bytes);

	span.position = reader->top;
	span.left = MIN(reader->top - MAX(now->cursor.bytes, MIN(buffer->oldest, reader->top)),
			buffer->data_size);
	err = take_span(reader, &span, c.reserve);
	if (err) {
		release(reader);
		return err;
	}
	count_losses(reader, &span, &c);
	reader->refreshed = *now;
	if (counts) {
		counts->records = span.records;
		counts->lost = now->overwritten + now->damaged + now->stale + now->dropped;
	}
	return 0;
}

static int load_chunk(struct perfbuf_reader *reader)
{
	const struct chunk *chunk = &reader->chunks[reader->now.chunks_left - 1];
	ssize_t good = view(reader, chunk->top, chunk->size);
	__u64 holes = 0;
	size_t nr;
	bool broken;

	if (good < 0)
		return good;
	if (reader->indexed) {
		reader->next = reader->index_end - chunk->nr;
	} else if (reader->stride) {
		for (size_t at = 0; at + reader->stride <= (size_t)good; at += reader->stride)
			*--reader->next = (const void *)reader->bytes + at;
	} else if (reader->shared) {
		list_sealed(reader, good, &holes);
	} else {
		/* These bytes were read anew, so their sizes are checked anew. */
		list_records(reader, good, &broken);
	}
	nr = MIN((size_t)(reader->index_end - reader->next), chunk->nr);
	reader->next = reader->index_end - nr;
	reader->now.chunks_left--;
	reader->now.overwritten += chunk->nr - nr;
	reader->chunk_top = chunk->top;
	return 0;
}

static int load_records(struct perfbuf_reader *reader)
{
	int err = 0;

	while (!err && reader->next == reader->index_end && reader->now.chunks_left)
		err = load_chunk(reader);
	return err;
}

/* Whether a loss has to be told before the next record */
static bool is_pending(const struct progress *now)
{
	return now->overwritten || now->damaged || now->uncounted;
}

/* Whether a record needs no more than a look at its size. */
static bool is_simple(const struct perfbuf_reader *reader)
{
	return !reader->stride && !reader->shared && !reader->buffer->source->lacks;
}

static bool check_seal(struct perfbuf_reader *reader, struct perfbuf_item *item,
		       const struct perf_sealed_header *head, __u64 position)
{
	/* Those of a shared ring were checked as they were listed. */
	if (reader->stride && (head->header.size != reader->stride ||
			       !perfbuf__seal_is_good(reader->buffer, head, reader->stride)))
		return false;

	/* A slot that was claimed and never filled may still hold the last lap's record. */
	item->salvaged = position > reader->head;
	if (item->salvaged && head->seq + NESTING_MAX < reader->now.seq)
		return false;
	reader->now.seq = head->seq;
	return true;
}

static void start_item(struct perfbuf_reader *reader, struct perfbuf_item *item,
		       enum perfbuf_item_type type)
{
	static const struct perfbuf_item empty;
	struct perfbuf_buffer *buffer = reader->buffer;

	*item = empty;
	item->type = type;
	item->buffer = buffer;
	item->cpu = buffer->desc.cpu;
	item->pid = buffer->desc.pid;
	item->tid = buffer->desc.tid;
}

/* @item holds the record that follows the loss, if there is a good one. */
static int loss(struct perfbuf_reader *reader, struct perfbuf_item *item,
		enum perfbuf_item_type type, __u64 *pending, __u64 *total)
{
	const struct perf_event_header *next = item->record;

	start_item(reader, item, type);
	item->time = reader->now.time;
	item->realtime = reader->now.realtime;
	item->count = *pending;
	perfbuf__count_uncorrected(item, *total, next);
	*total += *pending;
	*pending = 0;
	return 1;
}

/* Report the records that are missing below @position. */
static int missing(struct perfbuf_reader *reader, struct perfbuf_item *item, __u64 position)
{
	struct progress *now = &reader->now;

	now->cursor.bytes = position;
	if (now->damaged)
		return loss(reader, item, PERFBUF_DAMAGED, &now->damaged, &now->cursor.records);
	now->uncounted = false;
	return loss(reader, item, PERFBUF_OVERWRITTEN, &now->overwritten, &now->cursor.records);
}

static noinline int next_item(struct perfbuf_reader *reader, struct perfbuf_item *item)
{
	struct progress *now = &reader->now;
	const struct perf_event_header *record;
	bool pending, good;
	__u64 position;
	int err;

	reader->plain = false;
	err = load_records(reader);
	if (err)
		return err;

	pending = is_pending(now);
	item->record = NULL;
	if (reader->next == reader->index_end) {
		if (pending)
			return missing(reader, item, reader->top);
		if (now->stale)
			return loss(reader, item, PERFBUF_DAMAGED, &now->stale,
				    &now->cursor.records);
		if (now->dropped)
			return loss(reader, item, PERFBUF_DROPPED, &now->dropped,
				    &now->cursor.dropped);
		return 0;
	}

	record = *reader->next;
	position = perfbuf__position(reader, record);
	start_item(reader, item, PERFBUF_RECORD);
	good = !ring_lacks(reader->buffer, position, reader->stride ?: record->size) &&
	       (!(reader->stride || reader->shared) ||
		check_seal(reader, item, (const void *)record, position)) &&
	       perfbuf__parse(item, record);
	if (good) {
		now->time = item->time;
		now->realtime = item->realtime;
	} else {
		item->record = NULL;
	}
	if (pending)
		return missing(reader, item, position - (reader->stride ?: record->size));

	reader->next++;
	if (!good) {
		now->damaged = 1;
		return missing(reader, item, position);
	}
	now->cursor.bytes = position;
	now->cursor.records++;
	if (record->type == PERF_RECORD_SAMPLE && is_simple(reader)) {
		perfbuf__lay_out(&reader->layout, item->event, reader->buffer->nr_events > 1);
		reader->plain = reader->layout.size;
		reader->model = *item;
	}
	return 1;
}

int perfbuf_reader_next(struct perfbuf_reader *reader, struct perfbuf_item *item)
{
	if (!perfbuf__next_is_alike(reader))
		return next_item(reader, item);
	*item = reader->model;
	perfbuf__take_alike(reader, item);
	return 1;
}

ssize_t perfbuf_reader_next_batch(struct perfbuf_reader *reader,
				  const struct perf_event_header *const **records)
{
	struct progress *now = &reader->now;
	struct perfbuf_item last;
	size_t nr;
	int err;

	reader->plain = false;
	err = load_records(reader);
	nr = reader->index_end - reader->next;
	if (err || !nr || is_pending(now) || !is_simple(reader))
		return err;
	*records = reader->next;
	reader->next = reader->index_end;
	now->cursor.bytes = reader->chunk_top;
	now->cursor.records += nr;

	/* A loss that follows has the time of the last one. */
	start_item(reader, &last, PERFBUF_RECORD);
	if (perfbuf__parse(&last, (*records)[nr - 1])) {
		now->time = last.time;
		now->realtime = last.realtime;
	}
	return nr;
}

void perfbuf_reader_rewind(struct perfbuf_reader *reader)
{
	reader->now = reader->refreshed;
	reader->next = reader->index_end;
	reader->plain = false;
}

const struct perfbuf_cursor *perfbuf_reader_tell(const struct perfbuf_reader *reader)
{
	return &reader->now.cursor;
}

struct perfbuf_reader *perfbuf_reader_new(struct perfbuf_buffer *buffer,
					  const struct perfbuf_cursor *from)
{
	struct perfbuf_reader *reader;

	if (from && from->bytes % 8) {
		perfbuf__fail(EINVAL, "the cursor is not at a record");
		return NULL;
	}
	reader = perfbuf__zalloc(sizeof(*reader));
	if (!reader)
		return NULL;
	reader->buffer = buffer;
	if (from)
		reader->now.cursor = *from;
	if (reader->now.cursor.bytes <= buffer->after.bytes) {
		reader->now.cursor.bytes = buffer->after.bytes;
		reader->now.cursor.records = MAX(reader->now.cursor.records, buffer->after.records);
	}
	reader->now.cursor.dropped = MAX(reader->now.cursor.dropped, buffer->after.dropped);
	reader->refreshed = reader->now;
	return reader;
}

void perfbuf_reader_free(struct perfbuf_reader *reader)
{
	if (!reader)
		return;
	release(reader);
	free(reader->chunks);
	free(reader);
}
