/* SPDX-License-Identifier: GPL-2.0 */
/* A reader's state, and the short way to its next record, which streams take too. */
#ifndef PERFBUF_READER_H
#define PERFBUF_READER_H

#include "lib/internal.h"

/* Where a sample has the fields of an item; 0 if it has none. */
struct layout {
	__u64 type;
	const struct perfbuf_event *event;
	unsigned int size;		/* at least; 0 if the fields do not stay in one place */
	unsigned int id, ip, tid, time, addr, cpu, period, raw;
};

struct progress {
	struct perfbuf_cursor cursor;
	size_t chunks_left;
	__u64 overwritten, damaged, stale, dropped;
	bool uncounted;
	__u64 time, realtime, seq;	/* of the last record */
};

struct perfbuf_reader {
	struct perfbuf_buffer *buffer;
	struct progress now, refreshed;
	__u64 head, top;		/* top is beyond head when salvaging */
	size_t stride;			/* the size of all records, if they have one */
	bool shared;			/* they are sealed, but have no one size */
	struct chunk *chunks;

	/* The whole span if it is staged, or else a window; and room to list its records */
	char *memory;
	const struct perf_event_header **index, **index_end;
	size_t room;
	bool staged, indexed;		/* the index is of the span's only chunk */

	/* The chunk being delivered, whose records are from @next to @index_end */
	const char *bytes;
	__u64 chunk_top;
	const struct perf_event_header **next;

	bool plain;			/* the last item was a sample that @layout fits */
	struct layout layout;
	struct perfbuf_item model;	/* an item of that layout */
	const struct perf_event_header **batched_from;	/* @next, as a stream began a batch */
};

/* record.c */
void perfbuf__lay_out(struct layout *layout, const struct perfbuf_event *event, bool several);

static inline __u64 perfbuf__position(const struct perfbuf_reader *reader, const void *record)
{
	return reader->chunk_top - ((const char *)record - reader->bytes);
}

#define FIELD(record, type, offset)	(*(const type *)((const char *)(record) + (offset)))

/* Whether the next record is a sample of the same event as the last, and parses. */
static __always_inline bool perfbuf__next_is_alike(const struct perfbuf_reader *reader)
{
	const struct layout *at = &reader->layout;
	const struct perf_event_header *record;

	if (!reader->plain || reader->next == reader->index_end)
		return false;
	record = *reader->next;
	return record->type == PERF_RECORD_SAMPLE && record->size >= at->size &&
	       (!at->id || FIELD(record, __u64, at->id) == at->event->id) &&
	       (!at->raw || FIELD(record, __u32, at->raw) <= record->size - at->size);
}

/* Turn an earlier one's @item into that record. */
static __always_inline void perfbuf__take_alike(struct perfbuf_reader *reader,
						struct perfbuf_item *item)
{
	const struct perf_event_header *record = *reader->next;
	const struct layout *at = &reader->layout;

	if (at->raw) {
		item->raw_size = FIELD(record, __u32, at->raw);
		item->raw = &FIELD(record, char, at->size);
	}
	item->record = record;
	item->body_size = record->size;
	if (at->ip)
		item->ip = FIELD(record, __u64, at->ip);
	if (at->tid) {
		item->pid = FIELD(record, __s32, at->tid);
		item->tid = FIELD(record, __s32, at->tid + sizeof(item->pid));
	}
	if (at->addr)
		item->addr = FIELD(record, __u64, at->addr);
	if (at->cpu)
		item->cpu = FIELD(record, __s32, at->cpu);
	if (at->period)
		item->period = FIELD(record, __u64, at->period);
	if (at->time) {
		__u64 time = FIELD(record, __u64, at->time);
		__u64 realtime = perfbuf__realtime(reader->buffer, time);

		item->time = time;
		item->realtime = realtime;
		reader->now.time = time;
		reader->now.realtime = realtime;
	}
	reader->next++;
	reader->now.cursor.bytes = perfbuf__position(reader, record);
	reader->now.cursor.records++;
}

/* Both of those. Returns false if the next record is not alike. */
static __always_inline bool perfbuf__reader_step(struct perfbuf_reader *reader,
						 struct perfbuf_item *item)
{
	if (!perfbuf__next_is_alike(reader))
		return false;
	perfbuf__take_alike(reader, item);
	return true;
}

#endif /* PERFBUF_READER_H */
