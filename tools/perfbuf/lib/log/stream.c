// SPDX-License-Identifier: GPL-2.0
/* A log's records, losses and gaps in the order of time, and then its states. */
#include <stdint.h>

#include "lib/ring/reader.h"

#define SETTLE_ROUNDS	8
#define BATCH_MAX	256

/* One for each buffer of the log, at the same index. */
struct lane {
	struct perfbuf_item item;	/* the next one */
	struct perfbuf_cursor told;
	__u64 gaps_seen;		/* told.gaps, and one that had not ended */
	size_t first_gap;		/* in the stream's, until those are sorted */
	__u32 state_told;
	bool news;			/* the state is not the one told */
};

/* A lane in the tournament. Once it has no item, it has LAST_TIME and LANE_DONE. */
struct player {
	__u64 time;
	size_t lane;
};

#define LANE_DONE	(SIZE_MAX / 2 + 1)
#define LAST_TIME	(UINT64_MAX - 1)	/* leaves room to break a tie */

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

	/* Lane i plays at (nr_lanes + i) / 2, and the winner at n goes on to n / 2. */
	struct player *losers;
	struct player first;
	bool several_boots;		/* then only the wall clock gives an order */
	bool taken;			/* the first one's item has been handed out */

	struct gap *gaps;
	size_t nr_gaps, next_gap, next_state;
	struct perfbuf_item notice;
	const struct perf_event_header *batch[BATCH_MAX];
};

/* Which CPU comes next cannot be predicted, so there is no branch on it. */
static __always_inline void play(struct player *loser, struct player *winner)
{
	__u64 swap = -(__u64)(loser->time < winner->time + (loser->lane < winner->lane));
	__u64 time = (loser->time ^ winner->time) & swap;
	size_t lane = (loser->lane ^ winner->lane) & swap;

	*loser = (struct player){ loser->time ^ time, loser->lane ^ lane };
	*winner = (struct player){ winner->time ^ time, winner->lane ^ lane };
}

static struct player player_of(const struct perfbuf_stream *stream,
			       const struct perfbuf_item *item, size_t i, bool has_item)
{
	if (!has_item)
		return (struct player){ LAST_TIME, i | LANE_DONE };
	return (struct player){ MIN(stream->several_boots ? item->realtime : item->time, LAST_TIME),
				i };
}

/* Lane @i has just won, and comes back as @winner. */
static __always_inline void replay(struct player *losers, size_t nr_lanes, size_t i,
				   struct player *winner)
{
	for (size_t at = (nr_lanes + i) / 2; at; at /= 2)
		play(&losers[at], winner);
}

static int add_lanes(struct perfbuf_stream *stream)
{
	struct perfbuf_buffer **buffers = stream->log->buffers;

	while (stream->nr_lanes < stream->log->nr_buffers) {
		size_t i = stream->nr_lanes;

		if (grow(stream->lanes, i) || grow(stream->readers, i) ||
		    grow(stream->losers, i))
			return -ENOMEM;
		stream->lanes[i] = (struct lane){};
		stream->readers[i] = NULL;
		stream->several_boots |= !perfbuf__same_boot(buffers[0], buffers[i]);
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

	return a != b && x->cpu == y->cpu && x->tid == y->tid &&
	       !memcmp(x->boot_id, y->boot_id, sizeof(x->boot_id));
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
	if (grow(stream->gaps, stream->nr_gaps))
		return -ENOMEM;
	stream->gaps[stream->nr_gaps++] = new;
	return 0;
}

static bool same_gap(const struct perf_desc_gap *a, const struct perf_desc_gap *b)
{
	/* An end of 0 wraps around to the end of time. */
	return a->state == b->state && a->begin <= b->end - 1 && b->begin <= a->end - 1;
}

/* Mark the gaps of @lane, which were added last, that an earlier lane has too. */
static void mark_twins(struct perfbuf_stream *stream, size_t lane)
{
	const struct lane *lanes = stream->lanes;
	struct gap *gaps = stream->gaps;

	for (size_t i = 0; i < lane && lanes[lane].first_gap < stream->nr_gaps; i++) {
		if (!twins(stream, lane, i))
			continue;
		for (size_t new = lanes[lane].first_gap; new < stream->nr_gaps; new++)
			for (size_t old = lanes[i].first_gap;
			     old < lanes[i + 1].first_gap && !gaps[new].twin; old++)
				gaps[new].twin = same_gap(&gaps[old].gap, &gaps[new].gap);
	}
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

	lane->first_gap = stream->nr_gaps;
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
	mark_twins(stream, i);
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

/* Get the first item of each lane that plays at or below @at, and the @winner of them. */
static int start_lanes(struct perfbuf_stream *stream, size_t at, struct player *winner)
{
	size_t i = at - stream->nr_lanes;
	int ret;

	if (at >= stream->nr_lanes) {
		ret = stream->readers[i] ? advance(stream, i) : 0;
		*winner = player_of(stream, &stream->lanes[i].item, i, ret > 0);
		return MIN(ret, 0);
	}
	ret = start_lanes(stream, 2 * at, &stream->losers[at]) ?:
	      start_lanes(stream, 2 * at + 1, winner);
	if (!ret)
		play(&stream->losers[at], winner);
	return ret;
}

int perfbuf_stream_refresh(struct perfbuf_stream *stream)
{
	struct player first = player_of(stream, NULL, 0, false);
	int ret = add_lanes(stream);

	stream->first = first;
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
	ret = stream->nr_lanes ? start_lanes(stream, 1, &first) : 0;
	if (!ret)
		stream->first = first;
	return ret;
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
	size_t i = stream->first.lane;
	struct perfbuf_item *item = &stream->lanes[i].item;
	int ret = perfbuf__reader_step(stream->readers[i], item) ? 1 : advance(stream, i);
	struct player winner = player_of(stream, item, i, ret);

	if (ret < 0)
		return ret;
	stream->taken = false;
	replay(stream->losers, stream->nr_lanes, i, &winner);
	stream->first = winner;
	return 0;
}

int perfbuf_stream_next(struct perfbuf_stream *stream, const struct perfbuf_item **item)
{
	struct perfbuf_reader *reader;
	struct lane *lane;
	int ret;

	do {
		if (stream->taken && replace_taken(stream))
			return -errno;
		if (stream->first.lane & LANE_DONE) {
			*item = next_gap(stream, ~0ULL) ?: next_state(stream);
			return !!*item;
		}

		lane = &stream->lanes[stream->first.lane];
		reader = stream->readers[stream->first.lane];
		if (stream->next_gap < stream->nr_gaps) {
			*item = next_gap(stream, lane->item.time);
			if (*item)
				return 1;
		}

		ret = reader->plain ? 1 : perfbuf__join_apply(stream->join, &lane->item);
		if (ret < 0)
			return ret;
		lane->told.bytes = reader->now.cursor.bytes;
		lane->told.records = reader->now.cursor.records;
		lane->told.dropped = reader->now.cursor.dropped;
		stream->taken = true;
	} while (!ret);

	*item = &lane->item;
	return 1;
}

/* A batch has taken the lane's item and more, and has moved only reader->next. */
static void catch_up(struct lane *lane, struct perfbuf_reader *reader)
{
	reader->now.cursor.records += --reader->next - reader->batched_from;
	reader->batched_from = NULL;
	lane->told.bytes = perfbuf__position(reader, reader->next[-1]);
	lane->told.records = reader->now.cursor.records;
	perfbuf__reader_step(reader, &lane->item);
}

ssize_t perfbuf_stream_next_batch(struct perfbuf_stream *stream, __u64 sample_type,
				  const struct perf_event_header *const **records)
{
	size_t lanes[BATCH_MAX], nr_taken = 0, nr_lanes = stream->nr_lanes, nr = 0;
	struct perfbuf_reader *const *readers = stream->readers;
	struct player *losers = stream->losers, first;
	__u64 until = LAST_TIME;

	if (stream->taken && replace_taken(stream))
		return -errno;
	if (!(sample_type & PERF_SAMPLE_TIME) || stream->several_boots)
		return 0;
	if (stream->next_gap < stream->nr_gaps)
		until = MIN(stream->gaps[stream->next_gap].gap.begin, until);

	for (first = stream->first; nr < BATCH_MAX && first.time < until; nr++) {
		struct perfbuf_reader *reader = readers[first.lane];
		const struct perf_event_header **next = reader->next;

		/* The lane has to be left with an item. */
		if (!perfbuf__next_is_alike(reader) || reader->layout.type != sample_type)
			break;
		if (!reader->batched_from) {
			reader->batched_from = next;
			lanes[nr_taken++] = first.lane;
		}
		stream->batch[nr] = next[-1];
		reader->next++;
		first.time = MIN(FIELD(*next, __u64, reader->layout.time), LAST_TIME);
		replay(losers, nr_lanes, first.lane, &first);
	}
	stream->first = first;
	while (nr_taken--)
		catch_up(&stream->lanes[lanes[nr_taken]], readers[lanes[nr_taken]]);
	*records = stream->batch;
	return nr;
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
	stream->first = player_of(stream, NULL, 0, false);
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
	free(stream->losers);
	free(stream->gaps);
	free(stream);
}
