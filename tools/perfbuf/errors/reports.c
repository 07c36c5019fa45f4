// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <sys/stat.h>

#include "errors/reports.h"
#include "errors/pairing.h"
#include "source/boot.h"
#include "source/log.h"

static __u64 ring_of(const struct perfbuf_buffer *buffer)
{
	return buffer->events[0]->id;
}

static void identify(struct report *report, const struct perfbuf_item *item)
{
	report->boot = boot_number(item->buffer);
	report->ring = ring_of(item->buffer);
	report->seq = ((const struct perf_sealed_header *)item->record)->seq;
}

/* A clock that shows an earlier day, 2020-01-01, has not been set. */
#define EARLIEST_DATE	(1577836800 * NSEC_PER_SEC)

/* An error from before the clock was set is dated from what that showed later, or not at all. */
static __u64 date_of(const struct perfbuf_item *item)
{
	const struct perf_desc_clock *clock = &item->buffer->clock;
	__u64 later = clock->ref_realtime + (item->time - clock->ref_time);

	if (item->realtime >= EARLIEST_DATE)
		return item->realtime;
	return clock->ref_realtime >= EARLIEST_DATE && later >= EARLIEST_DATE ? later : 0;
}

static void add_item(struct reports *reports, const struct perfbuf_item *item, bool shown)
{
	struct hw_error error;
	struct report *report;

	if (!error_read(&error, item)) {
		reports->damaged_part |= item->type == PERFBUF_DAMAGED &&
					 item->buffer->flags & PERF_BUFFER_PART;
		if (item->count)
			*append(reports->losses, reports->nr_losses) = loss_of(item);
		return;
	}
	report = append(reports->list, reports->nr);
	*report = (struct report){
		.error = error, .time = item->time, .realtime = date_of(item), .shown = shown,
		.ways = 1U << error.way,
	};
	identify(report, item);
}

/* The parts in an archive follow each other by themselves. */
static bool skip_known(const struct reports *reports, const struct perfbuf_log *log,
		       struct perfbuf_stream *stream)
{
	for (size_t i = 0; i < log->nr_buffers; i++) {
		const struct perfbuf_buffer *buffer = log->buffers[i];
		const struct perfbuf_cursor *furthest = NULL;

		if (!holds_errors(buffer) || buffer->flags & PERF_BUFFER_PART)
			continue;
		for (const struct read_to *to = reports->read_to;
		     to < reports->read_to + reports->nr_read_to; to++)
			if (to->boot == boot_number(buffer) && to->ring == ring_of(buffer) &&
			    (!furthest || to->cursor.bytes >= furthest->bytes))
				furthest = &to->cursor;
		if (furthest && perfbuf_stream_seek(stream, i, furthest))
			return false;
	}
	return true;
}

static void note_end(struct reports *reports, const struct perfbuf_buffer *buffer,
		     struct perfbuf_cursor cursor)
{
	*append(reports->read_to, reports->nr_read_to) = (struct read_to){
		boot_number(buffer), ring_of(buffer), intern("%s", ring_name(buffer)), cursor
	};
}

static void note_ends(struct reports *reports, const struct perfbuf_log *log,
		      const struct perfbuf_stream *stream)
{
	for (size_t i = 0; i < log->nr_buffers; i++) {
		const struct perfbuf_buffer *buffer = log->buffers[i];
		struct perfbuf_cursor cursor = perfbuf_stream_tell(stream, i);

		if (holds_errors(buffer) && (cursor.bytes || cursor.dropped))
			note_end(reports, buffer, cursor);
	}
}

/* The kernel's counts all that its buffer was given. The archive's counts what it lacks. */
void reports_add_stand_in(struct reports *reports, const struct perfbuf_log *log,
			  const struct perfbuf_item *item)
{
	const struct perfbuf_buffer *buffer = item->buffer;
	struct loss loss = loss_of(item);
	__u64 known = 0;
	struct stat st;

	for (size_t i = 0; log->live && i < reports->nr_read_to; i++)
		if (reports->read_to[i].boot == boot_number(buffer) &&
		    !strcmp(reports->read_to[i].name, buffer->name))
			known = MAX(known, reports->read_to[i].cursor.records);
	if (loss.count <= known)
		return;

	loss.count -= known;
	loss.uncorrected_least = MIN(loss.uncorrected_least, loss.count);
	loss.uncorrected_most = MIN(loss.uncorrected_most, loss.count);
	/* It tells no time. It is no younger than its directory. */
	if (!log->dump && !stat(log->path, &st))
		loss.realtime = st.st_mtime * NSEC_PER_SEC;
	*append(reports->losses, reports->nr_losses) = loss;
	note_end(reports, buffer, (struct perfbuf_cursor){ .records = ULLONG_MAX });
}

/* What is damaged in an archive may still be whole in the kernel. */
static void add_all_records(struct reports *reports, struct perfbuf_log *log, bool shown,
			    bool (*want)(const struct perfbuf_buffer *buffer))
{
	struct perfbuf_stream *stream = must(perfbuf_stream_new(log, want));
	const struct perfbuf_item *item;

	if (perfbuf_stream_refresh(stream) >= 0) {
		while (perfbuf_stream_next(stream, &item) > 0)
			if (item->type == PERFBUF_RECORD)
				add_item(reports, item, shown);
	}
	perfbuf_stream_free(stream);
}

bool reports_add(struct reports *reports, struct perfbuf_log *log, bool shown,
		 bool (*want)(const struct perfbuf_buffer *buffer))
{
	struct perfbuf_stream *stream = must(perfbuf_stream_new(log, want));
	const struct perfbuf_item *item;
	int ret = skip_known(reports, log, stream) ? perfbuf_stream_refresh(stream) : -1;

	while (ret >= 0 && (ret = perfbuf_stream_next(stream, &item)) > 0)
		add_item(reports, item, shown);
	note_ends(reports, log, stream);
	perfbuf_stream_free(stream);
	if (!ret && log->live && reports->damaged_part)
		add_all_records(reports, log, shown, want);
	return !ret || log_fail(log);
}

static int compare_records(const void *a, const void *b)
{
	const struct report *x = *(struct report *const *)a, *y = *(struct report *const *)b;

	return compare(x->boot, y->boot) ?: compare(x->ring, y->ring) ?: compare(x->seq, y->seq);
}

static void sort_by_record(struct reports *reports)
{
	for (size_t i = 0; i < reports->nr; i++)
		reports->by_record[i] = &reports->list[i];
	sort(reports->by_record, reports->nr, sizeof(*reports->by_record), compare_records);
}

/* A record may be in two copies of a log. */
static void drop_repeats(struct reports *reports)
{
	size_t kept = 0;

	sort_by_record(reports);
	for (size_t i = reports->nr; i-- > 1;) {
		struct report **pair = &reports->by_record[i - 1];

		if (!compare_records(pair, pair + 1)) {
			pair[0]->shown |= pair[1]->shown;
			pair[1]->ways = 0;
		}
	}
	for (size_t i = 0; i < reports->nr; i++)
		if (reports->list[i].ways)
			reports->list[kept++] = reports->list[i];
	if (kept < reports->nr) {
		reports->nr = kept;
		sort_by_record(reports);
	}
}

void reports_join(struct reports *reports)
{
	reports->by_record = xcalloc(reports->nr, sizeof(*reports->by_record));
	drop_repeats(reports);
	pair_reports(reports->list, reports->nr);

	for (size_t i = 0; i < reports->nr; i++) {
		struct report *report = &reports->list[i], *first = report->first ?: report;
		const struct report *speaker = first->speaker;

		if (report->shown && (!speaker || report == first ||
				      (speaker != first && report->time < speaker->time)))
			first->speaker = report;
	}
}

const struct report *reports_find(const struct reports *reports, const struct perfbuf_item *item)
{
	struct report like, *key = &like, **found;

	identify(&like, item);
	found = bsearch(&key, reports->by_record, reports->nr, sizeof(key), compare_records);
	return found ? *found : NULL;
}

void reports_free(struct reports *reports)
{
	free(reports->list);
	free(reports->losses);
	free(reports->by_record);
	free(reports->read_to);
	*reports = (struct reports){};
}
