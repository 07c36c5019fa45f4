// SPDX-License-Identifier: GPL-2.0
#include "trace/trace.h"

bool has_branches(const struct perfbuf_log *log)
{
	for (size_t i = 0; i < log->nr_buffers; i++)
		if (is_pt(log->buffers[i]) || is_bts(log->buffers[i]))
			return true;
	return false;
}

const struct perfbuf_event *aux_event(const struct perfbuf_buffer *buffer)
{
	for (size_t i = 0; i < buffer->nr_events; i++)
		if (buffer->events[i]->aux)
			return buffer->events[i];
	return NULL;
}

static void warn_of_flaws(const struct trace *trace)
{
	const struct perfbuf_buffer *buffer = trace->buffer;
	const struct perfbuf_log *log = trace->log;
	const struct perfbuf_aux *aux = trace->aux;

	if (aux->missing_end)
		log_warn(log, buffer, "the end of the trace is missing from the dump, or may be");
	if (aux->missing)
		log_warn(log, buffer,
			 "left out %llu bytes of trace, since pages are missing from the dump",
			 aux->missing);
	if (aux->unstable && aux->cut_off)
		log_warn(log, buffer,
			 "the trace was never stopped, so its order and its end are not known");
	else if (aux->unstable)
		log_warn(log, buffer, "%s; pausing it takes write permission",
			 "the trace was copied while it was written, and is not to be trusted");
	if (buffer->state & PERF_BUFFER_STATE_BLOCKED)
		log_warn(log, buffer, "blocked: the PMU cannot trace now, as after VMXON");
}

bool trace_open(struct trace *trace, const struct perfbuf_log *log, struct perfbuf_buffer *buffer)
{
	*trace = (struct trace){ .log = log, .buffer = buffer, .aux = perfbuf_aux_open(buffer) };
	if (!trace->aux)
		return log_warn(log, buffer, "%s", perfbuf_error());
	trace->to = trace->aux->size;
	warn_of_flaws(trace);
	return true;
}

void trace_close(struct trace *trace)
{
	perfbuf_aux_close(trace->aux);
	free(trace->bytes);
	free(trace->changes);
}

void trace_read(struct trace *trace, void *to, __u64 offset, size_t size)
{
	if (trace->bytes)
		memcpy(to, trace->bytes + offset, size);
	else if (!trace->failed && perfbuf_aux_read(trace->aux, to, offset, size))
		trace->failed = !log_warn(trace->log, trace->buffer, "%s", perfbuf_error());
	if (trace->failed)
		memset(to, 0, size);
}

__u8 *trace_copy(struct trace *trace, __u64 offset, size_t size)
{
	__u8 *bytes = must(malloc(size + 1));

	trace_read(trace, bytes, offset, size);
	return bytes;
}

static int compare_changes(const void *a, const void *b)
{
	const struct task_change *x = a, *y = b;

	return compare(x->time, y->time);
}

bool trace_has_change(const struct trace *trace, __u64 from, __u64 until)
{
	size_t at = lower_bound(&(struct task_change){ from }, trace->changes, trace->nr_changes,
				sizeof(*trace->changes), compare_changes);

	return at < trace->nr_changes && trace->changes[at].time < until;
}
