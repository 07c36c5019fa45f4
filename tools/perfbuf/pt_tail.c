// SPDX-License-Identifier: GPL-2.0
/* The end of an Intel PT trace: how far back it starts, and how far a doubtful one goes on. */
#ifdef HAVE_LIBIPT
#include <intel-pt.h>
#endif

#include "intel_pt.h"

#define SPAN_MAX	(1 << 20)	/* from one PSB to the next */
#define REPEATS_MAX	16

static __u8 *read_span(struct perfbuf_aux *aux, __u64 from, size_t size)
{
	__u8 *bytes = must(malloc(size + 1));

	if (perfbuf_aux_read(aux, bytes, from, size))
		die("%s: %s", aux->buffer->name, perfbuf_error());
	return bytes;
}

static size_t list_psbs(struct perfbuf_aux *aux, __u64 from, __u64 to, __u64 **psbs)
{
	size_t nr = 0;
	__u64 time;

	for (; pt_find_psb(aux, &from, &time) && from < to; from += strlen(PERFBUF_PT_PSB))
		*append(*psbs, nr) = from;
	return nr;
}

/* Timing packets are worth nothing, and those of a CPU that spins are worth little. */
static __u64 weigh(const __u8 *bytes, size_t size)
{
	enum perfbuf_pt_kind kind;
	__u64 weight = 0;
	__u8 last = 0;

	for (size_t at = 0, step; at < size; at += step ?: 1) {
		step = perfbuf_pt_packet(bytes + at, size - at, &kind);
		if (kind == PERFBUF_PT_OTHER)
			continue;
		weight += kind == PERFBUF_PT_TNT && bytes[at] == last ? 1 : REPEATS_MAX;
		last = bytes[at];
	}
	return weight;
}

/* The last PSB in [@from, @to) that has about @packets of branches after it. */
__u64 pt_tail_start(struct perfbuf_aux *aux, __u64 from, __u64 to, __u64 packets)
{
	__u64 *psbs = NULL, weight = 0;
	size_t nr = list_psbs(aux, from, to, &psbs);

	while (nr-- && weight < packets * REPEATS_MAX) {
		size_t size = MIN(to - psbs[nr], SPAN_MAX);
		__u8 *bytes = read_span(aux, psbs[nr], size);

		weight += weigh(bytes, size);
		free(bytes);
		from = psbs[nr];
		to = from;
	}
	free(psbs);
	return from;
}

#ifdef HAVE_LIBIPT

/* Instructions in a row that need no trace; a loop of them does not end. */
#define BLIND_MAX	100000

static int read_code(uint8_t *to, size_t size, const struct pt_asid *asid, uint64_t ip, void *text)
{
	const char *code;

	for (; size; size--) {
		code = text_at(text, ip, size);
		if (code) {
			memcpy(to, code, size);
			return size;
		}
	}
	return -pte_nomap;
}

/* Whether the code can have made all of these packets. */
static bool follows_code(struct text *text, __u8 *bytes, size_t size)
{
	struct pt_config config = { .size = sizeof(config), .begin = bytes, .end = bytes + size };
	struct pt_insn_decoder *decoder = must(pt_insn_alloc_decoder(&config));
	uint64_t offset, last_offset = 0;
	struct pt_event event;
	struct pt_insn insn;
	size_t blind = 0;
	int status;

	pt_image_set_callback(pt_insn_get_image(decoder), read_code, text);
	status = pt_insn_sync_set(decoder, 0);
	while (status >= 0 && !(status & pts_eos) && blind++ < BLIND_MAX) {
		if (status & pts_event_pending)
			status = pt_insn_event(decoder, &event, sizeof(event));
		else
			status = pt_insn_next(decoder, &insn, sizeof(insn));
		if (!pt_insn_get_offset(decoder, &offset) && offset != last_offset) {
			last_offset = offset;
			blind = 0;
		}
	}
	pt_insn_free_decoder(decoder);
	return status == -pte_eos || (status >= 0 && (status & pts_eos));
}

/*
 * Packets from the older lap soon contradict the code. Taken and not-taken bits
 * fit any branch, but a TIP must come just when the code needs one. So the trace
 * goes on to the last TIP up to which it all fits. Returns that end.
 */
__u64 pt_confirm_end(struct perfbuf_aux *aux, struct text *text)
{
	__u64 *psbs = NULL, from, end = aux->size;
	size_t nr = list_psbs(aux, 0, aux->size, &psbs), low = 0, high = 0, size;
	enum perfbuf_pt_kind kind;
	size_t *ends = NULL;
	__u8 *bytes;

	from = nr ? psbs[nr - 1] : 0;
	free(psbs);
	if (!nr || aux->size + aux->doubtful - from > SPAN_MAX)
		return end;
	size = aux->size + aux->doubtful - from;
	bytes = read_span(aux, from, size);
	for (size_t at = end - from, step; (step = perfbuf_pt_packet(bytes + at, size - at, &kind));
	     at += step)
		if (kind == PERFBUF_PT_TIP)
			*append(ends, high) = at + step;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (follows_code(text, bytes, ends[middle])) {
			end = from + ends[middle];
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	free(ends);
	free(bytes);
	return end;
}

#else

__u64 pt_confirm_end(struct perfbuf_aux *aux, struct text *text)
{
	return aux->size;
}

#endif
