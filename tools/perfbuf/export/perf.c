// SPDX-License-Identifier: GPL-2.0
#include <limits.h>

#include "export/perf.h"
#include "export/perf_switches.h"
#include "export/perf_tasks.h"
#include "export/perf_traces.h"

/* perf sorts a round in memory. */
#define ROUND		65536

/* The fields of a sample that come before its CPU */
#define BEFORE_CPU	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | \
			 PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | \
			 PERF_SAMPLE_STREAM_ID)

struct writer {
	struct recording *recording;
	struct perf_data *data;
	struct tasks *tasks;
	struct switches_in switches;
	size_t round_left;		/* 0 if the file has no rounds */
	struct {
		__u64 records, damaged, sideband;
	} lost;

	/* A sample whose ids have been changed */
	struct perfbuf_item item;
	__u64 words[USHRT_MAX / sizeof(__u64) + 1];
};

/* perf would count lost sideband as lost samples, so that is only told here. */
static void write_loss(struct writer *writer, const struct perfbuf_item *item, __u64 count)
{
	const struct perfbuf_buffer *buffer = item->buffer;
	struct origin origin = { NULL, item->time, item->cpu, item->pid, item->tid };
	__u64 body[] = { 0, count };

	if (buffer->kind == PERFBUF_SIDEBAND) {
		writer->lost.sideband += count;
		return;
	}
	writer->lost.records += count;
	writer->lost.damaged += item->type == PERFBUF_DAMAGED ? count : 0;
	if (buffer->nr_events) {
		origin.event = buffer->events[0];
		body[0] = origin.event->id;
	}
	perf_data_make(writer->data, PERF_RECORD_LOST, 0, &origin, body, sizeof(body), NULL);
}

static void count_record(struct writer *writer)
{
	if (!writer->round_left || --writer->round_left)
		return;
	perf_data_make(writer->data, PERF_TOOL_FINISHED_ROUND, 0, NULL, NULL, 0, NULL);
	writer->round_left = ROUND;
}

/* The image of a thread has the ids of its reader, and the records those of its container. */
static bool needs_translation(const struct perfbuf_buffer *buffer)
{
	return buffer->thread.header.size && buffer->pid_ns.level;
}

/* @item, with the ids under which its thread is saved */
static const struct perfbuf_item *translate(struct writer *writer, const struct perfbuf_item *item)
{
	const struct task_pair ids = { item->buffer->desc.pid, item->buffer->desc.tid };
	__u64 type = item->event->attr.sample_type;
	size_t at = 1 + !!(type & PERF_SAMPLE_IDENTIFIER) + !!(type & PERF_SAMPLE_IP);

	if (!needs_translation(item->buffer) || item->record->type != PERF_RECORD_SAMPLE ||
	    !(type & PERF_SAMPLE_TID))
		return item;

	writer->item = *item;
	writer->item.record = memcpy(writer->words, item->record, item->record->size);
	writer->item.pid = ids.pid;
	writer->item.tid = ids.tid;
	memcpy(&writer->words[at], &ids, sizeof(ids));
	return &writer->item;
}

/* Most records are samples like the @last, and go into the file as they are. */
static ssize_t write_alike(struct writer *writer, const struct perfbuf_item *last)
{
	__u64 type = last->event->attr.sample_type, epoch = last->realtime - last->time;
	size_t task_at = type & PERF_SAMPLE_IP ? 3 : 2, cpu_at = 0;
	const struct perf_event_header *const *records;
	struct perfbuf_item task = {};
	ssize_t nr;

	if (last->record->type != PERF_RECORD_SAMPLE || !(type & PERF_SAMPLE_TID) ||
	    !perf_data_takes_samples(writer->data, type) || needs_translation(last->buffer))
		return 0;
	if (type & PERF_SAMPLE_CPU)
		cpu_at = 1 + __builtin_popcountll(type & BEFORE_CPU);
	if (!last->realtime)
		epoch = 0;

	while ((nr = perfbuf_stream_next_batch(writer->recording->records, type, &records)) > 0) {
		for (ssize_t i = 0; i < nr; i++) {
			const __u64 *words = (const void *)records[i];
			const __s32 *ids = (const void *)&words[task_at];

			task.pid = ids[0];
			task.tid = ids[1];
			task.time = words[task_at + 1];
			task.realtime = epoch ? epoch + task.time : 0;
			tasks_introduce(writer->tasks, &task);
			perf_data_sample(writer->data, records[i],
					 cpu_at ? *(const __s32 *)&words[cpu_at] : -1);
			count_record(writer);
		}
	}
	return nr;
}

/* Whether perf would drop for it the maps that were checked, or spoil the kernel's text */
static bool would_mislead(const struct recording *recording, const struct perfbuf_item *item)
{
	__u32 type = item->record->type;

	if (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_FORK)
		return has_own_maps(recording->log);
	return !pokes_allow(&recording->kernel.pokes, item);
}

static bool write_item(struct writer *writer, const struct perfbuf_item *item)
{
	if (item->type == PERFBUF_GAP || item->type == PERFBUF_STATE)
		return true;
	if (item->type != PERFBUF_RECORD) {
		write_loss(writer, item, item->count);
		return true;
	}
	if (would_mislead(writer->recording, item) ||
	    switches_in_take(&writer->switches, writer->data, item))
		return true;
	item = translate(writer, item);
	tasks_introduce(writer->tasks, item);
	if (!tasks_withhold(writer->tasks, item) && !perf_data_record(writer->data, item))
		write_loss(writer, item, 1);
	tasks_complete(writer->tasks, item);
	count_record(writer);
	return !write_alike(writer, item);
}

static bool write_records(struct writer *writer)
{
	const struct perfbuf_log *log = writer->recording->log;
	const struct origin nobody = { .pid = -1, .tid = -1 };
	const struct perfbuf_item *item;
	int ret;

	/* The records that go with a trace are not all in order. */
	writer->round_left = writer->recording->nr_traces ? 0 : ROUND;
	for (size_t i = 0; i < log->nr_stand_ins; i++)
		if (log->stand_ins[i]->kind != PERFBUF_MCE_IP)
			writer->lost.records += stand_in_loss(log->stand_ins[i]).count;

	while ((ret = perfbuf_stream_next(writer->recording->records, &item)) > 0)
		if (!write_item(writer, item))
			break;
	switches_in_end(&writer->switches, writer->data);
	if (ret)
		return log_fail(log);

	/* This is the total that "perf report" prints. */
	if (writer->lost.records)
		perf_data_make(writer->data, PERF_RECORD_LOST_SAMPLES, 0, &nobody,
			       &writer->lost.records, sizeof(writer->lost.records), NULL);
	return true;
}

/* perf.data has no record for them. */
static void warn_of_gaps(const struct perfbuf_log *log)
{
	size_t nr = 0;

	for (size_t i = 0; i < log->nr_buffers; i++) {
		const struct perf_desc_gaps *gaps = &log->buffers[i]->gaps;
		__u32 state = 0;

		for (size_t j = 0; j < MIN(gaps->count, PERF_DESC_NR_GAPS); j++)
			state |= gaps->gap[j].state;
		nr += !!(state & PERF_BUFFER_STATE_UNPINNED);
	}
	if (nr)
		pr_warn("%s: %zu buffer%s gaps, while memory could not be pinned; 'perfbuf list' has their times",
			log->path, nr, nr == 1 ? " has" : "s have");
}

static void warn_of_losses(const struct writer *writer)
{
	const struct perfbuf_log *log = writer->recording->log;

	if (log->process)
		warn_of_gaps(log);
	if (log->nr_stand_ins)
		pr_warn("%s: %zu of its buffers did not survive the reset", log->path,
			log->nr_stand_ins);
	if (writer->lost.damaged)
		pr_warn("%s: %llu damaged records are counted as lost", log->path,
			writer->lost.damaged);
	if (writer->lost.records)
		pr_warn("%s: %llu records were lost", log->path, writer->lost.records);
	if (writer->lost.sideband)
		pr_warn("%s: %llu sideband records were lost", log->path, writer->lost.sideband);
}

/* Returns false if there are traces for perf to decode, and none of them would. */
static bool cut_traces(struct recording *recording)
{
	bool known = false, decodable = false;

	for (size_t i = 0; i < recording->nr_traces; i++) {
		struct trace *trace = &recording->traces[i];

		if (!is_pt(trace->buffer) && !is_bts(trace->buffer))
			continue;
		if (trace->aux->cut_off)
			log_warn(trace->log, trace->buffer,
				 "no clean stop, so the end is inferred: %llu bytes by fitting the code, and up to %llu more left out",
				 trace->confirmed, trace->aux->doubtful - trace->confirmed);
		known = true;
		decodable |= recording_cut(recording, trace, 0);
	}
	return decodable || !known;
}

static bool write_contents(struct writer *writer, struct output *output, const char *path)
{
	struct recording *recording = writer->recording;
	struct task_sink sink = perf_task_sink(writer->data);

	writer->tasks = tasks_new(recording->log, &sink);
	if (!writer->tasks || !perf_write_kernel(writer->data, output, recording) ||
	    (recording->log->process && !perf_write_process(writer->data, output, path, recording)))
		return false;
	perf_write_traces(writer->data, recording, writer->tasks);
	return write_records(writer) && !recording_failed(recording);
}

bool export_perf(struct recording *recording, struct output *output, const char *path)
{
	struct writer *writer __free(free) = xcalloc(1, sizeof(*writer));
	struct kernel_code *kernel = &recording->kernel;
	bool good;

	if (!cut_traces(recording))
		return pr_fail("%s: no trace that could be decoded; nothing saved",
			       recording->log->path);
	recording_add_generated(recording);
	pokes_undo(&kernel->pokes, &kernel->text);
	for (size_t i = 0; i < kernel->text.nr_module_files; i++)
		output_spare(output, kernel->text.module_files[i]);
	if (!output_begin(output, path, kernel->found))
		return false;
	if (recording->log->process)
		process_code_find(&recording->process);

	writer->recording = recording;
	writer->data = perf_data_new(recording->log);
	if (!writer->data)
		return false;
	perf_data_begin(writer->data, output_open(output, PERF_DATA_FILE));
	good = write_contents(writer, output, path);
	tasks_free(writer->tasks);
	if (!perf_data_end(writer->data) || !good || !output_commit(output))
		return false;
	warn_of_losses(writer);
	return true;
}
