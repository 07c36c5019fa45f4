// SPDX-License-Identifier: GPL-2.0
#include "errors/error.h"
#include "source/boot.h"
#include "view/buffer.h"

size_t out_state(__u32 state)
{
	static const char * const names[] = {
		"stopped", "offline", "paused", "snapshot", "full", "ended", "crashed", "blocked",
		"unpinned", "frozen",
	};
	size_t width = state ? 0 : out_name("recording");

	for (; state; state &= state - 1) {
		unsigned int bit = __builtin_ctz(state);
		char unknown[16];

		snprintf(unknown, sizeof(unknown), "bit%u", bit);
		if (width)
			width += out_name(",");
		width += out_name(bit < ARRAY_SIZE(names) ? names[bit] : unknown);
	}
	return width;
}

void out_buffer(const struct perfbuf_buffer *buffer)
{
	if (buffer->desc.cpu < 0 && buffer->desc.tid == -1)
		return out_str("all cpus");
	out_str(buffer->desc.cpu >= 0 ? "cpu " : "tid ");
	out_signed(buffer->desc.cpu >= 0 ? buffer->desc.cpu : buffer->desc.tid);
}

void json_state(const char *key, __u32 state)
{
	json_key(key);
	out_str("\"");
	out_state(state);
	out_str("\"");
}

void json_boot_id(const struct perfbuf_buffer *buffer)
{
	json_string("boot_id", boot_id_of(buffer).text);
}

void json_buffer(const struct perfbuf_buffer *buffer)
{
	json_string("buffer", buffer->name);
	json_int("cpu", buffer->desc.cpu);
	if (buffer->desc.tid != -1) {
		json_int("pid", buffer->desc.pid);
		json_int("tid", buffer->desc.tid);
	}
}

void print_gap(const struct perfbuf_buffer *buffer, const struct perf_desc_gap *gap)
{
	__u64 begin = perfbuf_buffer_realtime(buffer, gap->begin);
	__u64 length = gap->end > gap->begin ? gap->end - gap->begin : 0;

	if (json_output) {
		json_begin("gap");
		json_buffer(buffer);
		json_state("state", gap->state);
		json_time("time", begin);
		json_time("end", perfbuf_buffer_realtime(buffer, gap->end));
		if (gap->end)
			json_uint("duration_ns", length);
		json_bool("aux_reset", gap->flags & PERF_DESC_GAP_AUX_RESET);
		json_end();
		return;
	}
	out_time(begin, gap->begin);
	out_str(" ");
	out_buffer(buffer);
	out_str(": gap (");
	out_state(gap->state);
	if (gap->end)
		out_printf(") of %llu.%06llu s", length / NSEC_PER_SEC,
			   length % NSEC_PER_SEC / 1000);
	else
		out_str(") from here on");
	out_str(gap->flags & PERF_DESC_GAP_AUX_RESET ? "; the trace before it is gone\n" : "\n");
}

void out_uncorrected(__u64 least, __u64 most)
{
	if (most)
		out_printf(", %s%llu of them uncorrected", least < most ? "up to " : "", most);
	else
		out_str(", none of them uncorrected");
}

void json_uncorrected(const char *key, __u64 least, __u64 most)
{
	json_uint(key, most);
	if (least < most)
		json_uint(intern("%s_at_least", key), least);
}

static const char *cause_of(const struct perfbuf_item *item)
{
	if (item->buffer->flags & PERF_BUFFER_STAND_IN)
		return item->buffer->flags & PERF_BUFFER_LEFT_OUT ? "no room to survive" :
								    "did not survive";
	if (item->type == PERFBUF_OVERWRITTEN && item->buffer->flags & PERF_BUFFER_PART)
		return "not in the archive";
	return item->type == PERFBUF_OVERWRITTEN ? "overwritten" :
	       item->type == PERFBUF_DROPPED ? "dropped" : "damaged";
}

void print_loss(const struct perfbuf_item *item)
{
	bool sideband = item->buffer->kind == PERFBUF_SIDEBAND;
	bool of_errors = holds_errors(item->buffer) && item->count;
	const char *cause = cause_of(item);

	if (json_output) {
		json_begin(sideband ? "sideband-lost" :
			   item->type == PERFBUF_DAMAGED ? "damaged" : "lost");
		json_uint("count", item->count);
		if (of_errors)
			json_uncorrected("uncorrected", item->uncorrected_least,
					 item->uncorrected_most);
		json_string("cause", cause);
		json_buffer(item->buffer);
		json_time("time", item->realtime);
		json_boot_id(item->buffer);
		json_end();
		return;
	}
	if (!(item->buffer->flags & PERF_BUFFER_STAND_IN)) {
		out_time(item->realtime, item->time);
		out_str(" ");
	}
	out_buffer(item->buffer);
	if (item->count)
		out_printf(": lost %llu", item->count);
	else
		out_str(": lost some");
	out_printf("%s record%s (%s) in ", sideband ? " sideband" : "", item->count == 1 ? "" : "s",
		   cause);
	out_name(item->buffer->name);
	if (of_errors)
		out_uncorrected(item->uncorrected_least, item->uncorrected_most);
	out_str("\n");
}

void print_state(const struct perfbuf_buffer *buffer)
{
	if (json_output) {
		json_begin("state");
		json_buffer(buffer);
		json_state("state", buffer->state);
		json_end();
		return;
	}
	out_buffer(buffer);
	out_str(": ");
	out_state(buffer->state);
	if (buffer->state & PERF_BUFFER_STATE_LENT)
		out_str(" (another user has the PMU)");
	if (buffer->state & PERF_BUFFER_STATE_BLOCKED)
		out_str(" (the PMU cannot trace, as after VMXON)");
	if (buffer->state & PERF_BUFFER_STATE_UNPINNED)
		out_str(" (memory is short; --pinned would keep its pages)");
	out_str("\n");
}

void print_aux(const struct perfbuf_buffer *buffer)
{
	if (json_output) {
		json_begin("aux");
		json_buffer(buffer);
		json_uint("aux_size", buffer->aux_size);
		json_end();
		return;
	}
	out_buffer(buffer);
	out_str(": an AUX ring of ");
	out_size(buffer->aux_size);
	out_str("; 'perfbuf save' writes its trace for 'perf script'\n");
}
