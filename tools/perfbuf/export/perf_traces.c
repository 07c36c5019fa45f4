// SPDX-License-Identifier: GPL-2.0
#include "export/perf_traces.h"
#include "trace/pt.h"

#define CAP_EVENT_TRACE	BIT_ULL(7)

static void write_pt_info(struct perf_data *data, const struct perfbuf_buffer *buffer,
			  enum switch_records switches)
{
	const struct perf_desc_clock *clock = &buffer->clock;
	const char *filter = aux_event(buffer) ? aux_event(buffer)->filter ?: "" : "";
	size_t length = strlen(filter), room = length ? roundup(length + 1, 8) : 0;
	const struct {
		__u32 type, reserved;
		__u64 pmu_type, time_shift, time_mult, time_zero, has_time_zero;
		__u64 tsc_bit, noretcomp_bit, switches, snapshot, per_cpu;
		__u64 mtc_bit, mtc_freq_bits, tsc_ctc_n, tsc_ctc_d, cyc_bit;
		__u64 max_nonturbo_ratio, filter_length;
	} info = {
		.type = PERF_DESC_PMU_INTEL_PT,
		.pmu_type = buffer->pmu_type,
		.time_shift = clock->time_shift % 64,
		.time_mult = clock->time_mult,
		.time_zero = clock->time_zero,
		.has_time_zero = pt_clock_has_cycles(clock),
		.tsc_bit = PT_CONFIG_TSC,
		.noretcomp_bit = PT_CONFIG_NORETCOMP,
		.switches = switches,
		.snapshot = true,
		.per_cpu = buffer->desc.cpu >= 0,
		.mtc_bit = PT_CONFIG_MTC,
		.mtc_freq_bits = PT_CONFIG_MTC_FREQ,
		.tsc_ctc_n = buffer->pmu_info[PERF_DESC_PT_TSC_CTC_N],
		.tsc_ctc_d = buffer->pmu_info[PERF_DESC_PT_TSC_CTC_D],
		.cyc_bit = PT_CONFIG_CYC,
		.max_nonturbo_ratio = buffer->pmu_info[PERF_DESC_PT_MAX_NONTURBO_RATIO],
		.filter_length = room,
	};
	__u64 event_trace = !!(buffer->pmu_info[PERF_DESC_PT_CAPS_0] & CAP_EVENT_TRACE);
	size_t size;
	char *body;

	/* perf wants the last byte of the length to be a NUL, and skips a word beyond it. */
	room += length ? 8 : 0;
	size = sizeof(info) + room + sizeof(event_trace);
	body = must(calloc(1, size));
	memcpy(body, &info, sizeof(info));
	memcpy(body + sizeof(info), filter, length);
	memcpy(body + sizeof(info) + room, &event_trace, sizeof(event_trace));
	perf_data_make(data, PERF_TOOL_AUXTRACE_INFO, 0, NULL, body, size, NULL);
	free(body);

	if (!info.has_time_zero && info.per_cpu)
		pr_warn("the clock has no known relation to the TSC, so perf cannot tell tasks apart");
}

static void write_bts_info(struct perf_data *data, const struct perfbuf_buffer *buffer)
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

	perf_data_make(data, PERF_TOOL_AUXTRACE_INFO, 0, NULL, &info, sizeof(info), NULL);
}

/* perf is told who was running wherever the trace resumes after a gap. */
static void write_tasks(struct perf_data *data, const struct trace *trace, struct tasks *tasks)
{
	const struct perf_desc_buffer *desc = &trace->buffer->desc;

	tasks_introduce(tasks, &(struct perfbuf_item){ .pid = desc->pid, .tid = desc->tid });
	for (size_t i = 0; i < trace->nr_changes; i++) {
		const struct task_change *at = &trace->changes[i];
		struct origin origin = { NULL, at->time, desc->cpu, at->pid, at->tid };
		struct task_pair body = { at->pid, at->tid };

		if (at->inferred)
			perf_data_make(data, PERF_RECORD_ITRACE_START, 0, &origin, &body,
				       sizeof(body), NULL);
	}
}

void perf_write_traces(struct perf_data *data, struct recording *recording, struct tasks *tasks)
{
	struct trace *trace, *end = recording->traces + recording->nr_traces;
	const struct perfbuf_buffer *first = NULL;

	/* The clock of a buffer without a trace may be that of an offline CPU. */
	for (trace = recording->traces; trace < end && !first; trace++)
		if ((is_pt(trace->buffer) || is_bts(trace->buffer)) && trace->to)
			first = trace->buffer;
	if (first && is_pt(first))
		write_pt_info(data, first, recording->switches);
	else if (first)
		write_bts_info(data, first);
	else if (recording->nr_traces)
		pr_warn("%s: perf has no decoder for this AUX trace; give it --no-itrace, or save a buffer with --aux",
			recording->log->path);

	for (trace = recording->traces; trace < end; trace++) {
		if (first && is_bts(first) != is_bts(trace->buffer) && trace->to)
			log_warn(trace->log, trace->buffer,
				 "left out, since perf decodes one kind of trace in a file");
		else if (trace->from < trace->to)
			perf_data_aux(data, trace);
		write_tasks(data, trace, tasks);
	}
}
