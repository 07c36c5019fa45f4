// SPDX-License-Identifier: GPL-2.0
#include "view/ending.h"
#include "view/traces.h"

/* Enough to get back through the handler of a fault or of a machine check. */
#define TAIL_PACKETS	2048
/*
 * Enough to get back through the report of an exception that nothing has caught, or through the
 * kernel's search of all its WARN()s and BUG()s for the one that has trapped.
 */
#define CRASH_PACKETS	BIT_ULL(18)
/* With more threads, only the first has its calls followed far back. */
#define FEW_THREADS	16
#define SHORT_PACKETS	128

static bool is_decoded(const struct trace *trace)
{
	return is_pt(trace->buffer) || is_bts(trace->buffer);
}

static __u64 tail_of(const struct trace *trace)
{
	const struct perf_fault *fault = &trace->buffer->freeze.fault;
	const struct perfbuf_process *process = trace->log->process;

	if ((fault->kind == PERF_FAULT_WARNING || fault->kind == PERF_FAULT_OOPS) &&
	    fault->cpu == trace->buffer->desc.cpu)
		return CRASH_PACKETS;
	if (process && process->threads[0]->dumping &&
	    process->threads[0]->tid == trace->buffer->desc.tid)
		return CRASH_PACKETS;
	if (!process || process->nr_threads <= FEW_THREADS ||
	    process->threads[0]->tid == trace->buffer->desc.tid)
		return TAIL_PACKETS;
	return SHORT_PACKETS;
}

bool traces_view_open(struct traces_view *view, struct perfbuf_log *log, const char *cpus,
		      const struct code_options *options, size_t last)
{
	struct recording *recording = &view->recording;

	*view = (struct traces_view){ .last = last, .lines = { kernel_placed_by(log), options } };
	if (!recording_open(recording, log, cpus, options))
		return false;
	if (log->process)
		process_code_find(&recording->process);
	for (size_t i = 0; i < recording->nr_traces; i++) {
		struct trace *trace = &recording->traces[i];

		if (is_decoded(trace))
			recording_cut(recording, trace, tail_of(trace) + 2 * last);
	}
	return scene_open(&view->scene, recording);
}

static void print_trace(struct traces_view *view, struct trace *trace)
{
	struct ending ending;

	ending_find(&ending, &view->scene, trace, view->last);
	print_ending(&view->scene, &ending, &view->lines);
	ending_free(&ending);
}

void traces_view_print(struct traces_view *view, __s32 tid)
{
	for (size_t i = 0; i < view->recording.nr_traces; i++) {
		struct trace *trace = &view->recording.traces[i];

		if (is_decoded(trace) && (tid == -1 || tid == trace->buffer->desc.tid))
			print_trace(view, trace);
	}
}

struct trace *traces_view_of_thread(struct traces_view *view, __s32 tid)
{
	for (size_t i = 0; i < view->recording.nr_traces; i++) {
		struct trace *trace = &view->recording.traces[i];

		if (is_decoded(trace) && trace->buffer->desc.tid == tid)
			return trace;
	}
	return NULL;
}

static struct trace *trace_of_cpu(struct traces_view *view, int cpu)
{
	for (size_t i = 0; i < view->recording.nr_traces; i++) {
		struct trace *trace = &view->recording.traces[i];

		if (is_decoded(trace) && trace->buffer->desc.cpu == cpu)
			return trace;
	}
	return NULL;
}

void traces_view_print_cpu(struct traces_view *view, int cpu)
{
	struct trace *trace = trace_of_cpu(view, cpu);

	if (trace)
		print_trace(view, trace);
}

char *traces_view_cpu_in_short(struct traces_view *view, int cpu)
{
	struct trace *trace = trace_of_cpu(view, cpu);
	struct ending ending;
	char *words;

	if (!trace)
		return NULL;
	ending_find(&ending, &view->scene, trace, view->last);
	words = ending_in_short(&view->scene, &ending);
	ending_free(&ending);
	return words;
}

bool traces_view_close(struct traces_view *view)
{
	bool good = !recording_failed(&view->recording) && !view->recording.process.lacking;

	scene_close(&view->scene);
	recording_close(&view->recording);
	return good;
}
