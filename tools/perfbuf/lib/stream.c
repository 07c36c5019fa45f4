// SPDX-License-Identifier: GPL-2.0
/* A log's records, losses and gaps in the order of time, and then its states. */
#include "internal.h"

#define SETTLE_ROUNDS	8

/* One for each buffer of the log, at the same index. */
struct lane {
	struct perfbuf_item item;	/* the next one */
	struct perfbuf_cursor told;
	__u64 gaps_seen;		/* told.gaps, and one that had not ended */
	__u32 state_told;
	bool news;			/* the state is not the one told */
};

struct gap {
	struct perf_desc_gap gap;
	size_t lane;
	__u64 number;
	bool twin;
};

struct perfbuf_stream {
	struct perfbuf_log *log;
	bool (*want)(const struct perfbuf_buffer *buffer);
	struct mce_join *join;
	struct perfbuf_reader **readers;
	struct lane *lanes;
	size_t nr_lanes;

	size_t *heap;			/* the lanes that have an item, earliest first */
	size_t heap_size;
	bool taken;			/* the first one's item has been handed out */

	struct gap *gaps;
	size_t nr_gaps, next_gap, next_state;
	struct perfbuf_item notice;
};

static bool earlier(const struct perfbuf_stream *stream, size_t a, size_t b)
{
	__u64 time_a = stream->lanes[a].item.time, time_b = stream->lanes[b].item.time;

	return time_a < time_b || (time_a == time_b && a < b);
}

static void sift_down(struct perfbuf_stream *stream, size_t at)
{
	size_t *heap = stream->heap, lane = heap[at], child;

	while ((child = 2 * at + 1) < stream->heap_size) {
		if (child + 1 < stream->heap_size && earlier(stream, heap[child + 1], heap[child]))
			child++;
		if (!earlier(stream, heap[child], lane))
			break;
		heap[at] = heap[child];
		at = child;
	}
	heap[at] = lane;
}

static int add_lanes(struct perfbuf_stream *stream)
{
	while (stream->nr_lanes < stream->log->nr_buffers) {
		size_t i = stream->nr_lanes;

		if (grow(stream->lanes, i) || grow(stream->readers, i) || grow(stream->heap, i))
			return -ENOMEM;
		stream->lanes[i] = (struct lane){};
		stream->readers[i] = NULL;
		stream->nr_lanes++;
	}
	return 0;
}

static int advance(struct perfbuf_stream *stream, size_t i)
{
	int ret = perfbuf_reader_next(stream->readers[i], &stream->lanes[i].item);

	return ret < 0 ? perfbuf__fail_in(stream->log->buffers[i]->name) : ret;
}

/* Buffers of one CPU stop and start together, and that is told once. */
static bool twins(const struct perfbuf_stream *stream, size_t a, size_t b)
{
	const struct perf_desc_buffer *x = &stream->log->buffers[a]->desc;
	const struct perf_desc_buffer *y = &stream->log->buffers[b]->desc;

	return a != b && x->cpu == y->cpu && x->tid == y->tid;
}

static int add_gap(struct perfbuf_stream *stream, size_t lane, __u64 number)
{
	struct gap new = {
		.gap = stream->log->buffers[lane]->gaps.gap[number % PERF_DESC_NR_GAPS],
		.lane = lane,
		.number = number,
	};

	if (!new.gap.end && number < stream->lanes[lane].gaps_seen)
		return 0;
	for (size_t i = 0; i < stream->nr_gaps && !new.twin; i++) {
		const struct perf_desc_gap *old = &stream->gaps[i].gap;

		/* An end of 0 wraps around to the end of time. */
		new.twin = twins(stream, lane, stream->gaps[i].lane) &&
			   old->state == new.gap.state && old->begin <= new.gap.end - 1 &&
			   new.gap.begin <= old->end - 1;
	}
	if (grow(stream->gaps, stream->nr_gaps))
		return -ENOMEM;
	stream->gaps[stream->nr_gaps++] = new;
	return 0;
}

static int compare_gaps(const void *a, const void *b)
{
	const struct gap *x = a, *y = b;

	return compare(x->gap.begin, y->gap.begin) ?: compare(x->lane, y->lane);
}

static int refresh_lane(struct perfbuf_stream *stream, size_t i)
{
	struct perfbuf_buffer *buffer = stream->log->buffers[i];
	struct lane *lane = &stream->lanes[i];
	__u64 count;

	if (buffer->kind == PERFBUF_MCE_IP || (stream->want && !stream->want(buffer)))
		return 0;

	/* An item that was looked at but never handed out must come again. */
	if (stream->readers[i] && memcmp(perfbuf_reader_tell(stream->readers[i]), &lane->told,
					 offsetof(struct perfbuf_cursor, gaps))) {
		perfbuf_reader_free(stream->readers[i]);
		stream->readers[i] = NULL;
	}
	if (!stream->readers[i])
		stream->readers[i] = perfbuf_reader_new(buffer, &lane->told);
	if (!stream->readers[i] || perfbuf_reader_refresh(stream->readers[i], NULL))
		return perfbuf__fail_in(buffer->name);

	lane->news = buffer->state != lane->state_told;
	count = buffer->gaps.count;
	for (__u64 n = MAX(lane->told.gaps, count - MIN(count, PERF_DESC_NR_GAPS)); n < count; n++)
		if (add_gap(stream, i, n))
			return -ENOMEM;
	return 0;
}

/*
 * Buffers are looked at one after another, so the last may have a record that is
 * newer than one which the first was just too early for. Go round until none has
 * moved, and they all stand at one moment. A storm may not allow that.
 */
static int settle(struct perfbuf_stream *stream)
{
	bool moved = true;

	for (int round = 0; moved && round < SETTLE_ROUNDS; round++) {
		moved = false;
		for (size_t i = 0; i < stream->nr_lanes; i++) {
			if (!stream->readers[i] || !perfbuf__reader_behind(stream->readers[i]))
				continue;
			if (perfbuf_reader_refresh(stream->readers[i], NULL))
				return perfbuf__fail_in(stream->log->buffers[i]->name);
			moved = true;
		}
	}
	return 0;
}

int perfbuf_stream_refresh(struct perfbuf_stream *stream)
{
	int ret = add_lanes(stream);

	stream->heap_size = 0;
	stream->taken = false;
	stream->nr_gaps = 0;
	stream->next_gap = 0;
	stream->next_state = 0;
	for (size_t i = 0; i < stream->nr_lanes && !ret; i++)
		ret = refresh_lane(stream, i);
	ret = ret ?: settle(stream);
	ret = ret ?: perfbuf__join_prepare(stream->join, stream->readers, stream->nr_lanes);
	if (ret)
		return ret;

	if (stream->nr_gaps)
		qsort(stream->gaps, stream->nr_gaps, sizeof(*stream->gaps), compare_gaps);
	for (size_t i = 0; i < stream->nr_lanes; i++) {
		ret = stream->readers[i] ? advance(stream, i) : 0;
		if (ret < 0)
			return ret;
		if (ret)
			stream->heap[stream->heap_size++] = i;
	}
	for (size_t i = stream->heap_size / 2; i--;)
		sift_down(stream, i);
	return 0;
}

static const struct perfbuf_item *notice(struct perfbuf_stream *stream, size_t lane,
					 const struct perf_desc_gap *gap)
{
	struct perfbuf_buffer *buffer = stream->log->buffers[lane];

	stream->notice = (struct perfbuf_item) {
		.type = gap ? PERFBUF_GAP : PERFBUF_STATE,
		.buffer = buffer,
		.time = gap ? gap->begin : 0,
		.realtime = gap ? perfbuf_buffer_realtime(buffer, gap->begin) : 0,
		.gap = gap,
		.cpu = buffer->desc.cpu,
		.pid = buffer->desc.pid,
		.tid = buffer->desc.tid,
	};
	return &stream->notice;
}

/* The next gap that began by @time. One that has not ended comes again when it has. */
static const struct perfbuf_item *next_gap(struct perfbuf_stream *stream, __u64 time)
{
	while (stream->next_gap < stream->nr_gaps &&
	       stream->gaps[stream->next_gap].gap.begin <= time) {
		const struct gap *gap = &stream->gaps[stream->next_gap++];
		struct lane *lane = &stream->lanes[gap->lane];

		lane->gaps_seen = MAX(lane->gaps_seen, gap->number + 1);
		if (gap->gap.end)
			lane->told.gaps = MAX(lane->told.gaps, gap->number + 1);
		if (!gap->twin)
			return notice(stream, gap->lane, &gap->gap);
	}
	return NULL;
}

static const struct perfbuf_item *next_state(struct perfbuf_stream *stream)
{
	while (stream->next_state < stream->nr_lanes) {
		size_t i = stream->next_state++;
		struct lane *lane = &stream->lanes[i];
		bool told = !lane->news;

		if (told)
			continue;
		lane->state_told = stream->log->buffers[i]->state;
		for (size_t j = 0; j < i && !told; j++)
			told = stream->lanes[j].news && twins(stream, i, j) &&
			       stream->lanes[j].state_told == lane->state_told;
		if (!told)
			return notice(stream, i, NULL);
	}
	return NULL;
}

/* Only now, since it ends the life of the item that was handed out. */
static int replace_taken(struct perfbuf_stream *stream)
{
	int ret = advance(stream, stream->heap[0]);

	if (ret < 0)
		return ret;
	stream->taken = false;
	if (!ret)
		stream->heap[0] = stream->heap[--stream->heap_size];
	sift_down(stream, 0);
	return 0;
}

int perfbuf_stream_next(struct perfbuf_stream *stream, const struct perfbuf_item **item)
{
	const struct perfbuf_cursor *cursor;
	struct lane *lane;
	int ret;

	do {
		if (stream->taken && replace_taken(stream))
			return -errno;
		if (!stream->heap_size) {
			*item = next_gap(stream, ~0ULL) ?: next_state(stream);
			return !!*item;
		}

		lane = &stream->lanes[stream->heap[0]];
		*item = next_gap(stream, lane->item.time);
		if (*item)
			return 1;

		ret = perfbuf__join_apply(stream->join, &lane->item);
		if (ret < 0)
			return ret;
		cursor = perfbuf_reader_tell(stream->readers[stream->heap[0]]);
		memcpy(&lane->told, cursor, offsetof(struct perfbuf_cursor, gaps));
		stream->taken = true;
	} while (!ret);

	*item = &lane->item;
	return 1;
}

int perfbuf_stream_seek(struct perfbuf_stream *stream, size_t index,
			const struct perfbuf_cursor *cursor)
{
	if (add_lanes(stream))
		return -ENOMEM;
	if (index >= stream->nr_lanes || stream->readers[index])
		return perfbuf__fail(EINVAL, "no such buffer, or it is being read");
	stream->lanes[index].told = *cursor;
	return 0;
}

struct perfbuf_cursor perfbuf_stream_tell(const struct perfbuf_stream *stream, size_t index)
{
	return index < stream->nr_lanes ? stream->lanes[index].told : (struct perfbuf_cursor){};
}

struct perfbuf_stream *perfbuf_stream_new(struct perfbuf_log *log,
					  bool (*want)(const struct perfbuf_buffer *buffer))
{
	struct perfbuf_stream *stream = perfbuf__zalloc(sizeof(*stream));

	if (!stream)
		return NULL;
	stream->log = log;
	stream->want = want;
	stream->join = perfbuf__join_new(log);
	if (stream->join)
		return stream;
	free(stream);
	return NULL;
}

void perfbuf_stream_free(struct perfbuf_stream *stream)
{
	if (!stream)
		return;
	for (size_t i = 0; i < stream->nr_lanes; i++)
		perfbuf_reader_free(stream->readers[i]);
	perfbuf__join_free(stream->join);
	free(stream->readers);
	free(stream->lanes);
	free(stream->heap);
	free(stream->gaps);
	free(stream);
}
