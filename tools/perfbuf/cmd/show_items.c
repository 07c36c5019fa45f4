// SPDX-License-Identifier: GPL-2.0
/* perfbuf show: the records of one log, oldest first, with its losses and gaps. */
#include "cmd/show.h"
#include "util/parse.h"
#include "view/buffer.h"
#include "view/fault.h"
#include "view/mce.h"
#include "view/ras.h"

/* At most this many items are shown again after a kill. */
#define CURSOR_INTERVAL	4096

/* With several logs, a heading tells which of them the lines that follow are from. */
void print_heading(struct show *show)
{
	bool first = !show->headed;

	if (!show->several || show->headed == show->now)
		return;
	show->headed = show->now;
	if (json_output) {
		json_begin("begin");
		json_string("log", show->now->name);
		json_end();
		return;
	}
	out_str(first ? "log " : "\nlog ");
	out_name(show->now->name);
	out_str("\n");
}

static bool selected(const struct show *show, const struct perfbuf_item *item, long long cpu)
{
	__u64 last = item->realtime;

	if (item->type == PERFBUF_GAP)
		last = perfbuf_buffer_realtime(item->buffer, item->gap->end);
	else if (item->type != PERFBUF_RECORD)
		last = loss_of(item).realtime;
	if (last && last < show->since)
		return false;
	if (!show->cpus || (cpu < 0 && item->type != PERFBUF_RECORD))
		return true;
	return cpu_list_has(show->cpus, cpu);
}

/* The state of an archive's part, or of a CPU that has not been online since the log was made */
static bool is_no_news(const struct perfbuf_item *item)
{
	const struct perfbuf_buffer *buffer = item->buffer;

	return item->type == PERFBUF_STATE &&
	       (buffer->flags & PERF_BUFFER_PART ||
		(buffer->state == PERF_BUFFER_STATE_OFFLINE && buffer->kind < PERFBUF_MCE &&
		 !buffer->gaps.count));
}

static void show_error(struct show *show, const struct perfbuf_item *item, struct hw_error *error)
{
	unsigned int ways = 1U << error->way;

	if (!selected(show, item, error->cpu))
		return;
	ways = witnesses_ask(&show->witnesses, item, error);
	if (!ways || error->severity < show->severity)
		return;
	if (show->summary)
		return summary_add(&show->counts, item->realtime, error);
	print_heading(show);
	if (item->buffer->kind == PERFBUF_RAS)
		return print_ras(item, error, ways);
	print_mce(item, error, ways);
}

static bool is_lost_errors(const struct perfbuf_item *item)
{
	return holds_errors(item->buffer) && item->type != PERFBUF_GAP &&
	       item->type != PERFBUF_STATE;
}

static void print_record(const struct show *show, const struct perfbuf_item *item)
{
	struct note note;

	if (note_read(&note, item)) {
		print_note(&note);
		free(note.frames);
		return;
	}
	print_sample(show->samples, item);
}

void show_item(struct show *show, const struct perfbuf_item *item)
{
	struct hw_error error;

	if (error_read(&error, item))
		return show_error(show, item, &error);
	if (!selected(show, item, item->cpu) || is_no_news(item) ||
	    (item->type == PERFBUF_RECORD && item->record->type != PERF_RECORD_SAMPLE))
		return;
	if ((show->summary || show->severity) &&
	    (!is_lost_errors(item) || (show->severity > CORRECTED && !item->uncorrected_most)))
		return;
	if (show->summary)
		return summary_add_loss(&show->counts, item);

	print_heading(show);
	if (item->type == PERFBUF_GAP)
		print_gap(item->buffer, item->gap);
	else if (item->type == PERFBUF_STATE)
		print_state(item->buffer);
	else if (item->type != PERFBUF_RECORD)
		print_loss(item);
	else
		print_record(show, item);
}

/* The cursor moves only past what has been written out. */
void checkpoint(const struct shown *shown)
{
	if (!out_flush() || (shown->cursor && !cursor_save(shown->cursor)))
		finish(false);
}

void show_news(struct show *show)
{
	const struct shown *now = show->now;
	const struct perfbuf_item *item;
	size_t nr = 0;
	int ret;

	if (now->cursor && !cursor_seek(now->cursor))
		finish(false);
	if (perfbuf_stream_refresh(now->stream))
		finish(log_fail(now->log));
	if (now->log->live)
		witnesses_refresh(&show->witnesses);
	while ((ret = perfbuf_stream_next(now->stream, &item)) > 0) {
		show_item(show, item);
		if (!(++nr % CURSOR_INTERVAL) && ((now->cursor && !show->summary) || out_failed()))
			checkpoint(now);
	}
	if (ret)
		finish(log_fail(now->log));
	if (!show->summary)
		checkpoint(now);
}

void point_at_aux(struct show *show)
{
	const struct perfbuf_log *log = show->now->log;

	for (size_t i = 0; i < log->nr_buffers; i++) {
		const struct perfbuf_buffer *buffer = log->buffers[i];
		int cpu = buffer->desc.cpu;

		if (!buffer->aux_size || (show->cpus && cpu >= 0 && !cpu_list_has(show->cpus, cpu)))
			continue;
		print_heading(show);
		print_aux(buffer);
	}
}

/* Those that only serve others are left to "list". */
void show_stand_ins(struct show *show)
{
	const struct perfbuf_log *log = show->now->log;

	for (size_t i = 0; i < log->nr_stand_ins; i++) {
		struct perfbuf_item item = stand_in_loss(log->stand_ins[i]);

		if (item.buffer->kind == PERFBUF_SAMPLES || holds_errors(item.buffer))
			show_item(show, &item);
	}
}
