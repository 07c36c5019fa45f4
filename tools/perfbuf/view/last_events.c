// SPDX-License-Identifier: GPL-2.0
/*
 * The last events of a story. Each sort has a share of the lines, or the context switches
 * of a busy machine would leave none for the rest.
 */
#include "util/parse.h"
#include "view/buffer.h"
#include "view/story.h"

enum sort { NOT_SHOWN, OF_CULPRIT, OTHER_EVENT, MESSAGE, FAULT, ERROR, FATAL_ERROR, NR_SORTS };

static const __u64 shares[NR_SORTS] = {
	[OF_CULPRIT] = 6, [OTHER_EVENT] = 6, [MESSAGE] = 4, [FAULT] = 4, [ERROR] = 4,
	[FATAL_ERROR] = 8,
};

struct tally {
	__u64 records[NR_SORTS];
	__u64 overwritten, lost, buffers_lost;
	__u64 errors_lost, uncorrected_least, uncorrected_most;
};

static bool is_wanted(const struct story_view *view, const struct perfbuf_item *item, int cpu)
{
	if (item->realtime && item->realtime < view->since)
		return false;
	/* An archive's errors go on after an incident. */
	if (item->buffer->flags & PERF_BUFFER_PART && view->story->end == END_RUNNING &&
	    item->time > view->story->last_time)
		return false;
	return !view->cpus || cpu < 0 || cpu_list_has(view->cpus, cpu);
}

static bool is_of_culprit(const struct story *story, const struct perfbuf_item *item)
{
	if (note_is_of_task(story->cause))
		return item->tid == story->cause->fault.tid;
	return item->cpu == story_cpu(story);
}

static enum sort sort_of(const struct story_view *view, const struct perfbuf_item *item)
{
	struct perfbuf_fault fault;
	struct hw_error error;

	if (item->type != PERFBUF_RECORD || item->record->type != PERF_RECORD_SAMPLE ||
	    item->buffer->kind == PERFBUF_MCE_IP)
		return NOT_SHOWN;
	if (error_read(&error, item))
		return !is_wanted(view, item, error.cpu) ? NOT_SHOWN :
		       error.severity == FATAL ? FATAL_ERROR : ERROR;
	if (!is_wanted(view, item, item->cpu))
		return NOT_SHOWN;
	if (perfbuf_item_fault(item, &fault))
		return fault.fault.kind == PERF_FAULT_BYSTANDER ? NOT_SHOWN : FAULT;
	if (!strcmp(item->event->name, "printk:console"))
		return MESSAGE;

	/* What goes on while a CPU spins is not how it got there. */
	return is_of_culprit(view->story, item) && !strchr(ring_name(item->buffer), '.') ?
	       OF_CULPRIT : OTHER_EVENT;
}

static void count_loss(struct tally *tally, const struct perfbuf_item *item)
{
	if (item->buffer->kind == PERFBUF_SIDEBAND || item->buffer->kind == PERFBUF_MCE_IP)
		return;
	if (!holds_errors(item->buffer)) {
		*(item->type == PERFBUF_OVERWRITTEN ? &tally->overwritten : &tally->lost) +=
			item->count;
		return;
	}
	tally->errors_lost += item->count;
	tally->uncorrected_least += item->uncorrected_least;
	tally->uncorrected_most += item->uncorrected_most;
}

/* With a @total from an earlier call, this prints the last records of each sort. */
static bool go_through(const struct story_view *view, struct tally *tally,
		       const struct tally *total)
{
	struct perfbuf_log all = view->story->all;
	struct perfbuf_stream *stream = must(perfbuf_stream_new(&all, is_no_sideband));
	int ret = perfbuf_stream_refresh(stream);
	const struct perfbuf_item *item;

	while (ret >= 0 && (ret = perfbuf_stream_next(stream, &item)) > 0) {
		enum sort sort = sort_of(view, item);
		__u64 before = tally->records[sort]++;

		if (item->type != PERFBUF_RECORD)
			count_loss(tally, item);
		if (total && before < total->records[sort] &&
		    before + shares[sort] >= total->records[sort])
			view->print(view->context, item);
	}
	perfbuf_stream_free(stream);
	return !ret || log_fail(&all);
}

static void count_stand_ins(const struct story *story, struct tally *tally)
{
	for (size_t i = 0; i < story->nr_logs; i++) {
		for (size_t j = 0; j < story->logs[i]->nr_stand_ins; j++) {
			struct perfbuf_item item = stand_in_loss(story->logs[i]->stand_ins[j]);

			tally->buffers_lost++;
			count_loss(tally, &item);
		}
	}
}

static void print_rest(const struct tally *tally)
{
	__u64 left_out = 0;

	for (enum sort sort = NOT_SHOWN + 1; sort < NR_SORTS; sort++)
		left_out += tally->records[sort] - MIN(tally->records[sort], shares[sort]);
	if (left_out)
		out_printf("--all shows %llu more records\n", left_out);
	if (tally->overwritten)
		out_printf("%llu older records were overwritten\n", tally->overwritten);
	if (tally->lost)
		out_printf("%llu records were dropped or damaged\n", tally->lost);
	if (tally->buffers_lost)
		out_printf("%llu buffers did not survive the reset\n", tally->buffers_lost);
	if (tally->errors_lost) {
		out_printf("lost %llu hardware errors", tally->errors_lost);
		out_uncorrected(tally->uncorrected_least, tally->uncorrected_most);
		out_str("\n");
	}
}

bool print_last_events(const struct story_view *view)
{
	struct tally total = {}, again = {};
	bool good = go_through(view, &total, NULL);
	__u64 nr = 0;

	for (enum sort sort = NOT_SHOWN + 1; sort < NR_SORTS; sort++)
		nr += total.records[sort];
	out_str(nr ? "\nthe last events:\n" : "");
	good = good && (!nr || go_through(view, &again, &total));
	count_stand_ins(view->story, &total);
	print_rest(&total);
	return good;
}
