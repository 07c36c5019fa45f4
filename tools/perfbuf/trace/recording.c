// SPDX-License-Identifier: GPL-2.0
#include "trace/pt.h"
#include "trace/pt_guests.h"
#include "trace/pt_infer.h"
#include "trace/pt_tail.h"
#include "trace/recording.h"
#include "trace/tasks.h"
#include "util/parse.h"

static bool traces_kernel(const struct trace *trace)
{
	const struct perfbuf_event *event = aux_event(trace->buffer);

	return (is_pt(trace->buffer) || is_bts(trace->buffer)) && event &&
	       !event->attr.exclude_kernel;
}

static bool is_left_out(const struct perfbuf_buffer *buffer, const char *cpus)
{
	return cpus && buffer->desc.cpu >= 0 && !cpu_list_has(cpus, buffer->desc.cpu);
}

/* All at once, before our own work fills them */
static bool take_traces(struct recording *recording, const char *cpus)
{
	const struct perfbuf_log *log = recording->log;

	for (size_t i = 0; i < log->nr_buffers; i++) {
		struct perfbuf_buffer *buffer = log->buffers[i];
		struct trace trace;

		if (!buffer->aux_size || is_left_out(buffer, cpus))
			continue;
		if (!trace_open(&trace, log, buffer))
			return false;
		*append(recording->traces, recording->nr_traces) = trace;
	}
	return true;
}

/* Of the other CPUs, a trace needs what tasks did there, but not their switches. */
static bool take_records(struct recording *recording, const char *cpus)
{
	struct perfbuf_log *log = recording->log;
	struct perfbuf_cursor end;

	recording->records = must(perfbuf_stream_new(log, NULL));
	for (size_t i = 0; i < log->nr_buffers; i++) {
		struct perfbuf_buffer *buffer = log->buffers[i];

		if (buffer->aux_size && is_left_out(buffer, cpus) && !has_tasks(buffer) &&
		    (perfbuf_buffer_end(buffer, &end) ||
		     perfbuf_stream_seek(recording->records, i, &end)))
			return log_fail(log);
	}
	return !perfbuf_stream_refresh(recording->records) || log_fail(log);
}

static void drop_guests(struct trace *trace)
{
	if (is_pt(trace->buffer))
		pt_drop_guests(trace);
	if (trace->nr_guests)
		log_warn(trace->log, trace->buffer, "left out %llu stretches of guests",
			 trace->nr_guests);
}

static bool load_kernel(struct recording *recording, const struct code_options *options)
{
	struct kernel_code *kernel = &recording->kernel;
	bool wanted = false, fits;

	for (size_t i = 0; i < recording->nr_traces; i++)
		wanted |= traces_kernel(&recording->traces[i]);
	if (!wanted)
		return true;
	if (!kernel_code_load(kernel, recording->log, options))
		return false;
	if (!kernel->found || kernel->exact)
		return true;

	fits = pt_infer_patches(recording->traces, recording->nr_traces, &kernel->text);
	if (options->vmlinux)
		pr_warn("%s: vmlinux lacks what the kernel patched as it booted; %s",
			recording->log->path, fits ? "that is inferred from the trace" :
			"expect decoder errors where the trace does not tell it");
	return true;
}

static void settle_end(struct trace *trace, struct kernel_code *kernel)
{
	struct perfbuf_aux *aux = trace->aux;

	if (is_pt(trace->buffer) && aux->cut_off && aux->wrapped && kernel->found)
		trace->to = pt_confirm_end(trace, &kernel->text);
	if (trace->to < aux->size) {
		aux->doubtful += aux->size - trace->to;
		aux->size = trace->to;
	}
	trace->confirmed = trace->to - aux->size;
}

void recording_init(struct recording *recording, struct perfbuf_log *log,
		    const struct code_options *options)
{
	*recording = (struct recording) {
		.log = log,
		.programs.symfs = options->symfs,
		.process.binaries = { log->process, options->symfs, &recording->programs, NULL },
	};
}

bool recording_open(struct recording *recording, struct perfbuf_log *log, const char *cpus,
		    const struct code_options *options)
{
	recording_init(recording, log, options);
	if (!take_traces(recording, cpus) || !take_records(recording, cpus))
		return false;
	for (size_t i = 0; i < recording->nr_traces; i++)
		drop_guests(&recording->traces[i]);
	if (!load_kernel(recording, options))
		return false;
	for (size_t i = 0; i < recording->nr_traces; i++)
		settle_end(&recording->traces[i], &recording->kernel);
	return true;
}

bool recording_cut(struct recording *recording, struct trace *trace, __u64 packets)
{
	return trace_cut(trace, packets, recording->kernel.pokes.known_from, &recording->switches);
}

static void enter_by_pt(struct kernel_code *kernel, struct trace *trace)
{
	__u64 *psbs __free(free) = NULL;
	size_t nr = pt_list_psbs(trace, trace->from, trace->to, &psbs);

	for (size_t i = 0; i < nr; i++) {
		size_t size = MIN((i + 1 < nr ? psbs[i + 1] : trace->to) - psbs[i], PT_SPAN_MAX);

		__u8 *bytes __free(free) = trace_copy(trace, psbs[i], size);
		struct tip *tips __free(free) = NULL;

		for (size_t j = pt_list_tips(bytes, size, &tips); j--;)
			kernel_code_enter(kernel, tips[j].ip);
	}
}

static void enter_by_bts(struct kernel_code *kernel, struct trace *trace)
{
	__u64 records[128][PERFBUF_BTS_RECORD_SIZE / sizeof(__u64)];

	for (__u64 at = trace->from; at < trace->to; at += sizeof(records)) {
		size_t size = MIN(trace->to - at, sizeof(records));

		trace_read(trace, records, at, size);
		for (size_t i = 0; i < size / sizeof(*records); i++)
			kernel_code_enter(kernel, le64toh(records[i][1]));
	}
}

void recording_add_generated(struct recording *recording)
{
	for (size_t i = 0; i < recording->nr_traces && recording->kernel.memory.read; i++) {
		struct trace *trace = &recording->traces[i];

		if (traces_kernel(trace))
			(is_pt(trace->buffer) ? enter_by_pt : enter_by_bts)(&recording->kernel,
									    trace);
	}
}

bool recording_failed(const struct recording *recording)
{
	for (size_t i = 0; i < recording->nr_traces; i++)
		if (recording->traces[i].failed)
			return true;
	return recording->kernel.text.too_long;
}

void recording_close(struct recording *recording)
{
	for (size_t i = 0; i < recording->nr_traces; i++)
		trace_close(&recording->traces[i]);
	free(recording->traces);
	perfbuf_stream_free(recording->records);
	kernel_code_free(&recording->kernel);
	process_code_free(&recording->process);
	programs_free(&recording->programs);
}
