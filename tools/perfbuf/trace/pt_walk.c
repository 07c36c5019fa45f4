// SPDX-License-Identifier: GPL-2.0
#include "trace/pt_walk.h"

/* Instructions in a row that need no trace; a loop of them does not end. */
#define BLIND_MAX	100000

struct pt_span pt_span_read(struct trace *trace, struct text *text, __u64 from, size_t size)
{
	struct pt_span span = { .buffer = trace->buffer, .text = text, .size = size };

	span.bytes = trace_copy(trace, from, size);
	span.nr_tips = pt_list_tips(span.bytes, size, &span.tips);
	return span;
}

void pt_span_free(struct pt_span *span)
{
	free(span->bytes);
	free(span->tips);
}

static int read_code(uint8_t *to, size_t size, const struct pt_asid *asid, uint64_t ip, void *text)
{
	size_t room;
	const char *code = text_from(text, ip, &room);

	if (!code)
		return -pte_nomap;
	memcpy(to, code, MIN(size, room));
	return MIN(size, room);
}

/* The packet at @bytes is the one at @base of what the visitor knows. */
static enum walk_end walk(const struct pt_span *span, const __u8 *bytes, size_t size, ssize_t base,
			  walk_visitor *visit, void *context)
{
	struct pt_config config = pt_config_for(span->buffer, bytes, size);
	struct pt_insn_decoder *decoder = must(pt_insn_alloc_decoder(&config));
	uint64_t offset = 0, last_offset = 0;
	struct pt_event event;
	size_t blind = 0;
	int status;

	pt_image_set_callback(pt_insn_get_image(decoder), read_code, span->text);
	status = pt_insn_sync_set(decoder, 0);
	while (status >= 0 && !(status & pts_eos) && blind++ < BLIND_MAX) {
		struct pt_insn insn;

		insn.ip = 0;
		if (status & pts_event_pending)
			status = pt_insn_event(decoder, &event, sizeof(event));
		else
			status = pt_insn_next(decoder, &insn, sizeof(insn));
		if (!pt_insn_get_offset(decoder, &offset) && offset != last_offset) {
			last_offset = offset;
			blind = 0;
		}
		if (insn.ip)
			visit(context, insn.ip, base + offset);
	}
	pt_insn_free_decoder(decoder);
	if (status == -pte_eos || (status >= 0 && (status & pts_eos)))
		return WALK_FITS;
	if (status >= 0)
		return WALK_LOOPS;
	return status == -pte_nomap || status == -pte_retstack_empty ? WALK_UNKNOWN : WALK_MISFITS;
}

enum walk_end pt_walk(const struct pt_span *span, const struct tip *from, size_t to,
		      walk_visitor *visit, void *context)
{
	__u8 *stretch __free(free) = NULL;

	if (!from)
		return walk(span, span->bytes, to, 0, visit, context);
	stretch = must(malloc(PT_LEAD_SIZE + to - from->end));
	pt_make_lead(stretch, from);
	memcpy(stretch + PT_LEAD_SIZE, span->bytes + from->end, to - from->end);
	return walk(span, stretch, PT_LEAD_SIZE + to - from->end, from->end - PT_LEAD_SIZE, visit,
		    context);
}
