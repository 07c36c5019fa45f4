// SPDX-License-Identifier: GPL-2.0
/*
 * The AUX traces of a log. The trace of a CPU does not say which task ran, so
 * it is cut to the time that the switch records cover, and perf is told who was
 * running wherever the trace resumes after a gap.
 */
#include "intel_pt.h"

struct resumption {
	__u64 time;
	__s32 pid, tid;
};

struct trace {
	struct perfbuf_aux *aux;
	bool pt, bts;
	__u64 from, to;			/* the bytes to save */

	/* From the switch records */
	__u64 known_from, known_until;	/* 0: no limit */
	__u64 last_time;
	__s32 running;
	struct resumption *resumptions;
	size_t nr_resumptions;
};

static struct trace *traces;
static size_t nr_traces;
static enum pt_switches switches;

bool is_branch_trace(const struct perfbuf_buffer *buffer)
{
	return buffer->aux_size && (buffer->pmu_kind == PERF_DESC_PMU_INTEL_PT ||
				    buffer->pmu_kind == PERF_DESC_PMU_INTEL_BTS);
}

bool has_branches(const struct perfbuf_log *log)
{
	for (size_t i = 0; i < log->nr_buffers; i++)
		if (is_branch_trace(log->buffers[i]))
			return true;
	return false;
}

/* Take all at once, before our own work fills them. Returns whether they trace the kernel. */
bool traces_take(struct perfbuf_log *log, const char *cpus)
{
	bool kernel = false;

	for (size_t i = 0; i < log->nr_buffers; i++) {
		struct perfbuf_buffer *buffer = log->buffers[i];
		struct trace *trace;

		if (!buffer->aux_size ||
		    (cpus && buffer->desc.cpu >= 0 && !cpu_list_has(cpus, buffer->desc.cpu)))
			continue;
		trace = append(traces, nr_traces);
		trace->aux = perfbuf_aux_open(buffer);
		if (!trace->aux)
			die("%s: %s", buffer_path(log, buffer->name), perfbuf_error());
		trace->to = trace->aux->size;
		trace->pt = buffer->pmu_kind == PERF_DESC_PMU_INTEL_PT;
		trace->bts = buffer->pmu_kind == PERF_DESC_PMU_INTEL_BTS;
		for (size_t j = 0; j < buffer->nr_events; j++)
			kernel |= is_branch_trace(buffer) && buffer->events[j]->aux &&
				  !buffer->events[j]->attr.exclude_kernel;
	}
	return kernel;
}

/* Between the last record and @item, the task @pid, @tid ran at the end of any gap. */
static bool note_gaps(struct trace *trace, const struct perfbuf_item *item, __s32 pid, __s32 tid)
{
	const struct perf_desc_gaps *gaps = &trace->aux->buffer->gaps;
	bool found = false;

	for (size_t i = 0; i < MIN(gaps->count, PERF_DESC_NR_GAPS); i++) {
		const struct perf_desc_gap *gap = &gaps->gap[i];
		__u64 middle = gap->begin + (gap->end - gap->begin) / 2;

		if (!gap->end || middle < trace->last_time || middle >= item->time)
			continue;
		found = true;
		if (tid != trace->running && tid != -1)
			*append(trace->resumptions, trace->nr_resumptions) =
				(struct resumption){ middle, pid, tid };
	}
	return found;
}

static void visit_switch(const struct perfbuf_item *item, void *context)
{
	struct trace *trace = context;
	const __s32 *other;
	__s32 pid, tid;
	bool out;

	if (item->type == PERFBUF_DROPPED && (item->buffer->flags & PERF_BUFFER_KEEP_OLDEST))
		trace->known_until = item->time;
	if (!item->record)
		return;
	if (item->record->type == PERF_RECORD_SWITCH)
		switches = PT_TASK_SWITCHES;
	other = record_body(item, 2 * sizeof(*other));
	if (other && item->record->type == PERF_RECORD_ITRACE_START) {
		trace->running = other[1];
		trace->last_time = item->time;
	}
	if (!other || item->record->type != PERF_RECORD_SWITCH_CPU_WIDE)
		return;

	out = item->record->misc & PERF_RECORD_MISC_SWITCH_OUT;
	pid = out ? item->pid : other[0];
	tid = out ? item->tid : other[1];
	if (!note_gaps(trace, item, pid, tid) && out && tid != -1 && tid != trace->running) {
		if (!trace->last_time)
			*append(trace->resumptions, trace->nr_resumptions) =
				(struct resumption){ 0, pid, tid };
		/* The records skip a gap that the descriptor no longer has. */
		else if (trace->running != -1 && trace->aux->buffer->gaps.count > PERF_DESC_NR_GAPS)
			trace->known_from = item->time;
	}
	trace->running = out ? other[1] : item->tid;
	trace->last_time = item->time;
}

static void read_switches(const struct perfbuf_log *log, struct trace *trace)
{
	trace->running = -1;
	for (size_t i = 0; i < log->nr_buffers; i++) {
		struct perfbuf_buffer *buffer = log->buffers[i];
		bool has_switches = false;
		__u64 oldest;

		for (size_t j = 0; j < buffer->nr_events; j++)
			has_switches |= buffer->events[j]->attr.context_switch;
		if (!has_switches || buffer->desc.cpu != trace->aux->buffer->desc.cpu)
			continue;
		switches = switches ?: PT_CPU_SWITCHES;
		oldest = scan_buffer(log, buffer, visit_switch, trace);
		trace->known_from = MAX(trace->known_from, oldest);
		return;
	}
}

static void cut_start(const char *path, struct trace *trace, __u64 known_from, const char *what)
{
	__u64 offset = trace->from, time;

	if (!known_from)
		return;
	known_from = pt_redate(&trace->aux->buffer->clock, known_from);
	while (pt_find_psb(trace->aux, &offset, &time) && offset < trace->to) {
		if (time < known_from) {
			offset++;
			continue;
		}
		if (offset > trace->from)
			pr_warn("%s: left out the oldest %llu bytes of trace, whose %s are overwritten",
				path, offset - trace->from, what);
		trace->from = offset;
		return;
	}
	pr_warn("%s: the trace's %s are overwritten; it may decode wrongly", path, what);
}

static void cut_end(const char *path, struct trace *trace)
{
	__u64 offset = trace->from + 1, end = 0, time = 0;

	for (; time <= trace->known_until; offset++) {
		if (!pt_find_psb(trace->aux, &offset, &time))
			break;
		if (time <= trace->known_until)
			end = offset;
	}
	trace->to = end ?: trace->to;
	pr_warn("%s: the switch records filled their ring first; %s", path,
		end ? "left out the trace after them" : "tasks after that are wrong");
}

void warn_of_aux(const struct perfbuf_log *log, const struct perfbuf_aux *aux)
{
	const char *path = buffer_path(log, aux->buffer->name);

	if (aux->missing_end)
		pr_warn("%s: the end of the trace is missing from the dump, or may be", path);
	if (aux->missing)
		pr_warn("%s: left out %llu bytes of trace, since pages are missing from the dump",
			path, aux->missing);
	if (aux->unstable && aux->cut_off)
		pr_warn("%s: the trace was never stopped, so its order and its end are not known",
			path);
	else if (aux->unstable)
		pr_warn("%s: the trace was copied while it was written, and is not to be trusted; pausing it takes write permission",
			path);
	if (aux->buffer->state & PERF_BUFFER_STATE_BLOCKED)
		pr_warn("%s: blocked: the PMU cannot trace now, as after VMXON", path);
}

/* Returns whether anything is left to decode. */
static bool check_pt(const struct perfbuf_log *log, struct trace *trace, const struct tail *tail)
{
	const struct perfbuf_buffer *buffer = trace->aux->buffer;
	const char *path = buffer_path(log, buffer->name);
	__u64 time;

	if (!pt_find_psb(trace->aux, &trace->from, &time)) {
		if (trace->to)
			pr_warn("%s: no PSB in %llu bytes of trace, so none of it decodes; use a larger buffer or a shorter PSB period",
				path, trace->to);
		else
			pr_warn("%s: nothing was traced, so there is no PSB", path);
		trace->to = 0;
		return false;
	}
	/* Hardware stops at the end of the ring, in whatever packet that is. */
	if (buffer->flags & PERF_BUFFER_KEEP_OLDEST || trace->aux->missing_end)
		trace->to = pt_whole_end(trace->aux, trace->from, trace->to);
	if (tail)
		trace->from = pt_tail_start(trace->aux, trace->from, trace->to, tail->packets);
	if (buffer->desc.cpu >= 0)
		read_switches(log, trace);
	if (!time)
		return true;
	cut_start(path, trace, trace->known_from, "switch records");
	cut_start(path, trace, kernel_text_known_from(), "text pokes");
	if (trace->known_until)
		cut_end(path, trace);
	return true;
}

/* Decoding can start at any record. A packet of PT is worth a few of them. */
static bool check_bts(const struct perfbuf_log *log, struct trace *trace, const struct tail *tail)
{
	if (tail)
		trace->from = trace->to -
			      MIN(trace->to, 4 * tail->packets * PERFBUF_BTS_RECORD_SIZE);
	if (!trace->to)
		pr_warn("%s: nothing was traced", buffer_path(log, trace->aux->buffer->name));
	return trace->to;
}

static void settle_end(const struct perfbuf_log *log, struct trace *trace, struct text *text,
		       const struct tail *tail)
{
	struct perfbuf_aux *aux = trace->aux;

	if (trace->pt && aux->cut_off && aux->wrapped && text)
		trace->to = pt_confirm_end(aux, text);
	if (trace->to < aux->size) {
		aux->doubtful += aux->size - trace->to;
		aux->size = trace->to;
	}
	if (tail)
		tail->tell(aux, trace->to);
	else if (aux->cut_off)
		pr_warn("%s: no clean stop, so the end is inferred: %llu bytes by fitting the code, and up to %llu more left out",
			buffer_path(log, aux->buffer->name), trace->to - aux->size,
			aux->size + aux->doubtful - trace->to);
}

/* @text, if not NULL, is the kernel's as the traces ended. */
bool traces_check(const struct perfbuf_log *log, struct text *text, const struct tail *tail)
{
	bool known = false, decodable = false;

	for (struct trace *trace = traces; trace < traces + nr_traces; trace++) {
		warn_of_aux(log, trace->aux);
		if (!trace->pt && !trace->bts)
			continue;
		known = true;
		settle_end(log, trace, text, tail);
		decodable |= (trace->pt ? check_pt : check_bts)(log, trace, tail);
	}
	return decodable || (!known && !tail);
}

static void write_tasks(const struct trace *trace)
{
	struct perfbuf_buffer *buffer = trace->aux->buffer;
	struct perfbuf_item task = { .pid = buffer->desc.pid, .tid = buffer->desc.tid };

	tasks_introduce(&task);
	for (size_t i = 0; i < trace->nr_resumptions; i++) {
		const struct resumption *at = &trace->resumptions[i];
		struct origin origin = { NULL, at->time, buffer->desc.cpu, at->pid, at->tid };
		__s32 body[] = { at->pid, at->tid };

		perf_data_make(PERF_RECORD_ITRACE_START, 0, &origin, body, sizeof(body), NULL);
	}
}

static void bts_write_info(const struct perfbuf_buffer *buffer)
{
	const struct {
		__u32 type, reserved;
		__u64 pmu_type, time_shift, time_mult, time_zero, has_time_zero, snapshot;
	} info = {
		.type = PERF_DESC_PMU_INTEL_BTS,
		.pmu_type = buffer->pmu_type,
		.time_mult = 1,		/* perf divides by it regardless */
		.snapshot = true,
	};

	perf_data_make(PERF_TOOL_AUXTRACE_INFO, 0, NULL, &info, sizeof(info), NULL);
}

void traces_write(const struct perfbuf_log *log)
{
	const struct trace *first = NULL;

	/* The clock of a buffer without a trace may be that of an offline CPU. */
	for (const struct trace *trace = traces; trace < traces + nr_traces && !first; trace++)
		if ((trace->pt || trace->bts) && trace->to)
			first = trace;
	if (first && first->pt)
		pt_write_info(first->aux->buffer, switches);
	else if (first)
		bts_write_info(first->aux->buffer);
	else if (nr_traces)
		pr_warn("%s: perf has no decoder for this AUX trace; give it --no-itrace, or save a buffer with --aux",
			log->path);

	for (struct trace *trace = traces; trace < traces + nr_traces; trace++) {
		if (first && first->bts != trace->bts && trace->to)
			pr_warn("%s: left out, since perf decodes one kind of trace in a file",
				buffer_path(log, trace->aux->buffer->name));
		else if (trace->from < trace->to)
			perf_data_aux(trace->aux, trace->from, trace->to);
		write_tasks(trace);
		perfbuf_aux_close(trace->aux);
	}
}
