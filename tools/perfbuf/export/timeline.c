// SPDX-License-Identifier: GPL-2.0
#include "errors/witness.h"
#include "export/slices.h"
#include "export/timeline.h"
#include "util/parse.h"
#include "view/error.h"
#include "view/fault.h"
#include "view/sample.h"

/* speedscope shows only what has a length. In nanoseconds. */
#define MARK_LENGTH	1000

/* The tracks of a CPU. Those of records with none come first. */
struct lane {
	bool has_events;
	const char *task;		/* whose slice is open */
	__u64 last_time;
	const char *earlier_task;	/* that ran when the timeline starts */
};

struct timeline {
	struct story *story;
	const struct timeline_options *options;
	struct sample_printer *samples;
	struct witnesses witnesses;
	struct lane *lanes;
	size_t nr_lanes;
	__u64 start, end;
};

static const struct track faults = { TRACKS_OF_FAULTS, 0 }, errors = { TRACKS_OF_FAULTS, 1 };

static bool has_cpu(const struct timeline *t, int cpu)
{
	return !t->options->cpus || cpu < 0 || cpu_list_has(t->options->cpus, cpu);
}

static bool is_wanted(const struct timeline *t, const struct perfbuf_item *item, int cpu)
{
	return (!item->realtime || item->realtime >= t->options->since) && has_cpu(t, cpu);
}

/* A slice, and a line across all tracks. The caller adds the keys of "args", and ends that. */
static void begin_mark(struct track track, __u64 time, const char *name, bool across)
{
	if (across) {
		track_event(track, 'i', time, name);
		json_string("s", "g");
		json_close('}');
	}
	track_event(track, 'X', time, name);
	track_duration(MARK_LENGTH);
	json_open("args", '{');
}

static void end_args(void)
{
	json_close('}');
	json_close('}');
}

static void write_note(const struct note *note, __u64 time)
{
	const char *name = fault_name(note->fault.kind);

	if (note->fault.kind == PERF_FAULT_BYSTANDER)
		return;
	begin_mark(faults, time, is_fault(note->fault.kind) ? intern("FAULT: %s", name) : name,
		   note->flags);
	json_note(note, NULL);
	end_args();
}

static void write_error(struct timeline *t, const struct perfbuf_item *item,
			struct hw_error *error, __u64 time)
{
	unsigned int ways = witnesses_ask(&t->witnesses, item, error);

	if (!ways || !is_wanted(t, item, error->cpu))
		return;
	begin_mark(errors, time, intern("%s %s", severity_name(error->severity), error->what),
		   error->severity == FATAL);
	json_time("time", item->realtime);
	json_int("cpu", error->cpu);
	json_error(error, ways);
	end_args();
}

static struct track track_of(struct timeline *t, int cpu)
{
	struct track track = { TRACKS_OF_EVENTS, cpu < 0 || cpu > 0xffff ? 0 : cpu + 1 };

	while (t->nr_lanes <= track.number)
		append(t->lanes, t->nr_lanes);
	if (!t->lanes[track.number].has_events)
		track_name(track, track.number ? intern("cpu %d", cpu) : "no cpu");
	t->lanes[track.number].has_events = true;
	return track;
}

/* With a NULL @task, none follows. */
static void switch_task(struct timeline *t, __u32 number, __u64 time, const char *task)
{
	struct track track = { TRACKS_OF_TASKS, number };
	struct lane *lane = &t->lanes[number];

	if (lane->earlier_task) {
		const char *earlier = lane->earlier_task;

		lane->earlier_task = NULL;
		if (t->start < time)
			switch_task(t, number, t->start, earlier);
	}
	time = MAX(time, lane->last_time + 1);
	if (lane->task)
		track_slice_end(track, time, lane->task);
	else if (task)
		track_name(track, intern("cpu %u", number - 1));
	if (task)
		track_slice_begin(track, time + 1, task);
	lane->task = task;
	lane->last_time = time + 1;
}

static const char *next_task(struct timeline *t, const struct perfbuf_item *item)
{
	__s32 tid;
	const char *task = sample_switches_to(t->samples, item, &tid);

	return !task ? NULL : tid ? intern("%s/%d", task, tid) : "idle";
}

static void pass_over(struct timeline *t, const struct perfbuf_item *item, __u64 time)
{
	const char *task = item->type == PERFBUF_RECORD ? next_task(t, item) : NULL;
	__u32 number = task ? track_of(t, item->cpu).number : 0;

	if (!number)
		return;
	t->lanes[number].earlier_task = task;
	t->start = time + (t->options->since - item->realtime);
}

static void write_sample(struct timeline *t, const struct perfbuf_item *item, __u64 time)
{
	struct track track = track_of(t, item->cpu);
	const char *task = track.number ? next_task(t, item) : NULL;

	track_event(track, 'i', time, item->event->name);
	json_open("args", '{');
	json_int("tid", item->tid);
	json_sample_words(t->samples, item);
	end_args();

	if (task)
		switch_task(t, track.number, time, task);
}

static void write_loss(struct timeline *t, const struct perfbuf_item *item, __u64 time)
{
	track_event(track_of(t, item->cpu), 'i', time, "lost records");
	json_open("args", '{');
	json_uint("count", item->count);
	json_string("buffer", item->buffer->name);
	end_args();
}

static void write_item(struct timeline *t, const struct perfbuf_item *item)
{
	__u64 time = track_time(t->story->boot, item->buffer, item->time);
	struct hw_error error;
	struct note note;

	if (item->type == PERFBUF_GAP || item->type == PERFBUF_STATE ||
	    item->buffer->kind == PERFBUF_SIDEBAND || item->buffer->kind == PERFBUF_MCE_IP)
		return;
	if (error_read(&error, item))
		return write_error(t, item, &error, time);
	if (note_read(&note, item)) {
		if (is_wanted(t, item, -1))
			write_note(&note, time);
		t->end = MAX(t->end, note.flags ? time : 0);
		return free(note.frames);
	}
	if (!has_cpu(t, item->cpu))
		return;
	if (!is_wanted(t, item, item->cpu))
		return pass_over(t, item, time);
	t->end = MAX(t->end, time);
	if (item->type != PERFBUF_RECORD)
		write_loss(t, item, time);
	else if (item->record->type == PERF_RECORD_SAMPLE)
		write_sample(t, item, time);
}

/* A freeze that the log of faults does not tell of, as when that log is not among these */
static void write_freeze(struct timeline *t)
{
	const struct note *freeze = t->story->freeze, *notes = t->story->notes;

	if (!freeze)
		return;
	t->end = MAX(t->end, freeze->time);
	for (size_t i = 0; i < t->story->nr_notes; i++)
		if (freeze == &notes[i])
			return;
	write_note(freeze, freeze->time);
}

static bool write_records(struct timeline *t)
{
	struct perfbuf_stream *stream = must(perfbuf_stream_new(&t->story->all, NULL));
	int ret = perfbuf_stream_refresh(stream);
	const struct perfbuf_item *item;

	track_name(faults, "faults");
	track_name(errors, "hardware errors");
	while (ret >= 0 && (ret = perfbuf_stream_next(stream, &item)) > 0)
		write_item(t, item);
	perfbuf_stream_free(stream);
	write_freeze(t);
	for (size_t i = 0; i < t->nr_lanes; i++)
		switch_task(t, i, t->end, NULL);
	return !ret || log_fail(&t->story->all);
}

static bool write_calls(struct timeline *t, struct perfbuf_log *log)
{
	struct recording recording;
	struct scene scene = {};
	bool good = recording_open(&recording, log, t->options->cpus, t->options->code);

	if (good && log->process)
		process_code_find(&recording.process);
	for (size_t i = 0; good && i < recording.nr_traces; i++)
		if (is_pt(recording.traces[i].buffer) || is_bts(recording.traces[i].buffer))
			recording_cut(&recording, &recording.traces[i], 0);
	good = good && scene_open(&scene, &recording);
	for (struct trace *trace = recording.traces;
	     good && trace < recording.traces + recording.nr_traces; trace++)
		if ((is_pt(trace->buffer) || is_bts(trace->buffer)) && trace->from < trace->to)
			write_slices(&scene, trace, t->story->boot, t->options->since);

	good = good && !recording_failed(&recording);
	scene_close(&scene);
	recording_close(&recording);
	return good;
}

static void write_to_file(void *file, const void *bytes, size_t size)
{
	outfile_write(file, bytes, size);
}

bool export_timeline(struct story *story, const struct timeline_options *options,
		     struct output *output, const char *path)
{
	struct timeline t = { story, options, sample_printer_new(options->code) };
	struct outfile *file;
	bool good = true;

	if (!output_begin(output, path, false))
		return false;
	file = output_open(output, NULL);
	out_divert(write_to_file, file);
	tracks_begin();

	/* The traces first: they are the sooner overwritten. */
	for (size_t i = 0; i < story->nr_logs; i++) {
		good = good && (!has_branches(story->logs[i]) || write_calls(&t, story->logs[i]));
		sample_printer_add_log(t.samples, story->logs[i]);
		witnesses_add(&t.witnesses, story->logs[i]);
	}
	good = good && story_read(story) && write_records(&t);

	tracks_end();
	out_divert(NULL, NULL);
	free(t.lanes);
	return outfile_close(file) && good && output_commit(output);
}
