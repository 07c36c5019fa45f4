// SPDX-License-Identifier: GPL-2.0
#include <limits.h>

#include "source/scan.h"
#include "trace/cut.h"
#include "trace/pt.h"
#include "trace/pt_tail.h"
#include "trace/tasks.h"

/* What the switch records have told so far */
struct switch_reader {
	struct trace *trace;
	enum switch_records *kind;
	__u64 known_from, known_until;	/* 0: no limit */
	__u64 last_time;
	__s32 running;
	bool ends_damaged;
};

static struct task_change *add_change(struct trace *trace, __u64 time, struct task_pair task)
{
	struct task_change *change = append(trace->changes, trace->nr_changes);

	*change = (struct task_change){ time, time, task.pid, task.tid, false, false };
	if (change > trace->changes)
		change[-1].settled = MIN(change[-1].settled, time);
	return change;
}

/* Between the last record and @item, @task ran at the end of any gap. */
static bool note_gaps(struct switch_reader *reader, const struct perfbuf_item *item,
		      struct task_pair task)
{
	const struct perf_desc_gaps *gaps = &reader->trace->buffer->gaps;
	bool found = false;

	for (size_t i = 0; i < MIN(gaps->count, PERF_DESC_NR_GAPS); i++) {
		const struct perf_desc_gap *gap = &gaps->gap[i];
		__u64 middle = gap->begin + (gap->end - gap->begin) / 2;

		if (!gap->end || middle < reader->last_time || middle >= item->time)
			continue;
		found = true;
		if (task.tid != reader->running && task.tid != -1)
			add_change(reader->trace, middle, task)->inferred = true;
	}
	return found;
}

/* One record comes before the switch and one after it. */
static void note_switch(struct trace *trace, __u64 time, struct task_pair next, bool out)
{
	struct task_change *change = trace->changes + trace->nr_changes;

	if (out || !trace->nr_changes || (--change)->settled != ULLONG_MAX)
		change = add_change(trace, time, next);
	*change = (struct task_change) {
		change->time, out ? ULLONG_MAX : time, next.pid, next.tid, true, false
	};
}

/* From @time on, switches have no record. So whoever runs after the next one is not known. */
static void note_blindness(struct switch_reader *reader, __u64 time)
{
	reader->last_time = MAX(time, reader->last_time + 1);
	reader->running = -1;
	note_switch(reader->trace, reader->last_time, (struct task_pair){ -1, -1 }, true);
}

/* A freeze ends the records at once, and a trace a little later, when its gap begins. */
static void note_past_freeze(struct switch_reader *reader, __u64 until)
{
	const struct perf_desc_gaps *gaps = &reader->trace->buffer->gaps;

	for (size_t i = 0; i < MIN(gaps->count, PERF_DESC_NR_GAPS); i++) {
		const struct perf_desc_gap *gap = &gaps->gap[i];

		if ((gap->state & PERF_BUFFER_STATE_FROZEN) && gap->end &&
		    gap->begin > reader->last_time && gap->begin < until)
			return note_blindness(reader, 0);
	}
}

static void read_cpu_switch(struct switch_reader *reader, const struct perfbuf_item *item,
			    struct task_pair other)
{
	bool out = item->record->misc & PERF_RECORD_MISC_SWITCH_OUT;
	struct task_pair own = { item->pid, item->tid }, before = out ? own : other;
	struct trace *trace = reader->trace;

	note_past_freeze(reader, item->time);
	if (!note_gaps(reader, item, before) && out && own.tid != -1 &&
	    own.tid != reader->running) {
		if (!reader->last_time)
			add_change(trace, 0, own)->inferred = true;
		/* The records skip a gap that the descriptor no longer has. */
		else if (reader->running != -1 && trace->buffer->gaps.count > PERF_DESC_NR_GAPS)
			reader->known_from = item->time;
	}
	note_switch(trace, item->time, out ? other : own, out);
	reader->running = out ? other.tid : own.tid;
	reader->last_time = item->time;
}

static void read_record(const struct perfbuf_item *item, void *context)
{
	struct switch_reader *reader = context;
	const struct task_pair *task;

	reader->ends_damaged = item->type == PERFBUF_DAMAGED;
	if (item->type == PERFBUF_DROPPED && (item->buffer->flags & PERF_BUFFER_KEEP_OLDEST))
		reader->known_until = item->time;
	if (record_body(item, PERF_RECORD_SWITCH, 0)) {
		*reader->kind = SWITCHES_OF_TASKS;
		if (!(item->record->misc & PERF_RECORD_MISC_SWITCH_OUT))
			add_change(reader->trace, item->time,
				   (struct task_pair){ item->pid, item->tid });
	}
	task = record_body(item, PERF_RECORD_ITRACE_START, sizeof(*task));
	if (task) {
		note_past_freeze(reader, item->time);
		add_change(reader->trace, item->time, *task);
		reader->running = task->tid;
		reader->last_time = item->time;
	}
	task = record_body(item, PERF_RECORD_SWITCH_CPU_WIDE, sizeof(*task));
	if (task)
		read_cpu_switch(reader, item, *task);
}

static bool has_switches(const struct perfbuf_buffer *buffer)
{
	for (size_t i = 0; i < buffer->nr_events; i++)
		if (buffer->events[i]->attr.context_switch)
			return true;
	return false;
}

static void read_switches(struct switch_reader *reader)
{
	struct trace *trace = reader->trace;
	const struct perfbuf_log *log = trace->log;

	for (size_t i = 0; i < log->nr_buffers; i++) {
		struct perfbuf_buffer *buffer = log->buffers[i];

		if (buffer->desc.cpu != trace->buffer->desc.cpu || !has_switches(buffer))
			continue;
		*reader->kind = *reader->kind ?: SWITCHES_OF_CPUS;
		trace->failed |=
			!scan_buffer(log, buffer, read_record, reader, &reader->known_from);

		if (reader->ends_damaged)
			note_blindness(reader, 0);
		else if (buffer->state & PERF_BUFFER_STATE_FROZEN)
			note_blindness(reader, buffer->freeze.time);
		else
			note_past_freeze(reader, ULLONG_MAX);
		return;
	}
}

static void cut_start(struct trace *trace, __u64 known_from, const char *what)
{
	__u64 offset = trace->from, time;

	if (!known_from)
		return;
	for (; pt_find_psb(trace, &offset, &time) && offset < trace->to; offset++) {
		if (time < known_from)
			continue;
		if (offset > trace->from)
			log_warn(trace->log, trace->buffer,
				 "left out the oldest %llu bytes of trace, whose %s are overwritten",
				 offset - trace->from, what);
		trace->from = offset;
		return;
	}
	log_warn(trace->log, trace->buffer, "the trace's %s are overwritten; it may decode wrongly",
		 what);
}

static void cut_end(struct trace *trace, __u64 known_until)
{
	__u64 offset = trace->from + 1, end = 0, time;

	for (; pt_find_psb(trace, &offset, &time) && time <= known_until; offset++)
		end = offset;
	trace->to = end ?: trace->to;
	log_warn(trace->log, trace->buffer, "the switch records filled their ring first; %s",
		 end ? "left out the trace after them" : "tasks after that are wrong");
}

static bool report_no_psb(struct trace *trace)
{
	if (trace->to)
		log_warn(trace->log, trace->buffer,
			 "no PSB in %llu bytes of trace, so none of it decodes; use a larger buffer or a shorter PSB period",
			 trace->to);
	else
		log_warn(trace->log, trace->buffer, "the ring is empty, so there is no PSB");
	trace->to = 0;
	return false;
}

/* Decoding can start at any record. A packet of PT is worth a few of them. */
static bool cut_bts(struct trace *trace, __u64 packets)
{
	if (packets)
		trace->from = trace->to - MIN(trace->to, 4 * packets * PERFBUF_BTS_RECORD_SIZE);
	return trace->to || log_warn(trace->log, trace->buffer, "nothing was traced");
}

bool trace_cut(struct trace *trace, __u64 packets, __u64 text_known_from,
	       enum switch_records *switches)
{
	struct switch_reader reader = { .trace = trace, .kind = switches, .running = -1 };
	__u64 time;

	if (is_bts(trace->buffer))
		return cut_bts(trace, packets);
	if (!pt_find_psb(trace, &trace->from, &time))
		return report_no_psb(trace);
	trace->oldest = time;

	/* Hardware stops at the end of the ring, in whatever packet that is. */
	if (trace->buffer->flags & PERF_BUFFER_KEEP_OLDEST || trace->aux->missing_end)
		trace->to = pt_whole_end(trace);
	if (packets)
		trace->from = pt_tail_start(trace, packets);
	if (trace->buffer->desc.cpu >= 0)
		read_switches(&reader);
	/* The PSB of a guest has had its time taken out. */
	if (!time && !trace->nr_guests)
		return true;
	cut_start(trace, reader.known_from, "switch records");
	cut_start(trace, text_known_from, "text pokes");
	if (reader.known_until)
		cut_end(trace, reader.known_until);
	return true;
}
