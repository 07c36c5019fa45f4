// SPDX-License-Identifier: GPL-2.0
#include "code/x86/patch.h"
#include "trace/pt_tail.h"
#include "trace/pt_walk.h"

#define REPEATS_MAX	16
#define PACKET_MAX	16

/* Timing packets are worth nothing, and those of a CPU that spins are worth little. */
static __u64 weigh(struct trace *trace, __u64 from, size_t size)
{
	__u8 *bytes __free(free) = trace_copy(trace, from, size);
	struct pt_packets packets __free(pt_packets) = pt_packets_open(bytes, size);
	const struct pt_packet_tnt *tnt = &packets.packet.payload.tnt;
	__u64 weight = 0, last = 0;

	while (pt_packets_next(&packets)) {
		enum pt_packet_type type = packets.packet.type;
		__u64 bits = type == ppt_tnt_8 || type == ppt_tnt_64 ?
			     tnt->payload | BIT_ULL(tnt->bit_size) : 0;

		if (!pt_is_branch_packet(&packets.packet))
			continue;
		weight += bits && bits == last ? 1 : REPEATS_MAX;
		last = bits;
	}
	return weight;
}

/* The switch records end at a freeze. Only the trace shows whether a switch came after it. */
static bool is_after_freeze(struct trace *trace, __u64 psb)
{
	const struct perfbuf_buffer *buffer = trace->buffer;
	__u64 time;

	return (buffer->state & PERF_BUFFER_STATE_FROZEN) && buffer->freeze.time &&
	       pt_find_psb(trace, &psb, &time) && time > buffer->freeze.time;
}

__u64 pt_tail_start(struct trace *trace, __u64 packets)
{
	__u64 *psbs __free(free) = NULL, weight = 0, start = trace->to;
	size_t nr = pt_list_psbs(trace, trace->from, trace->to, &psbs);

	if (!nr)
		return trace->from;
	while (nr-- && (weight < packets * REPEATS_MAX || is_after_freeze(trace, start))) {
		weight += weigh(trace, psbs[nr], MIN(start - psbs[nr], PT_SPAN_MAX));
		start = psbs[nr];
	}
	return start;
}

static size_t whole_packets(const __u8 *bytes, size_t size)
{
	struct pt_packets packets __free(pt_packets) = pt_packets_open(bytes, size);
	bool in_psb = true, needs_tip = false;
	size_t end = 0;

	while (pt_packets_next(&packets)) {
		if (in_psb)
			in_psb = packets.packet.type != ppt_psbend;
		else if (packets.packet.type == ppt_fup || packets.packet.type == ppt_mode)
			needs_tip = true;
		else if (pt_is_branch_packet(&packets.packet))
			needs_tip = false;
		if (!in_psb && !needs_tip)
			end = packets.end;
	}

	/* Damage further back is for the decoder to report. */
	return size - packets.end < PACKET_MAX ? end : size;
}

/* With the padding that follows it in perf.data, part of an address would be a wrong one. */
__u64 pt_whole_end(struct trace *trace)
{
	__u8 *bytes __free(free) = NULL;
	__u64 *psbs __free(free) = NULL, to = trace->to;
	size_t nr = pt_list_psbs(trace, MAX(trace->from, to - MIN(to, PT_SPAN_MAX)), to, &psbs);

	if (!nr)
		return to;
	bytes = trace_copy(trace, psbs[nr - 1], to - psbs[nr - 1]);
	return psbs[nr - 1] + whole_packets(bytes, to - psbs[nr - 1]);
}

enum fit { FITS, UNKNOWN, CONTRADICTS };

struct passing {
	const struct text *text;
	bool site;
};

static void note_site(void *context, __u64 ip, size_t offset)
{
	struct passing *passing = context;

	passing->site |= text_is_site(passing->text, ip);
}

/* Whether the code can have made the packets from the PSB or the TIP @from, up to @to. */
static enum fit follow_code(const struct pt_span *span, const struct tip *from, size_t to)
{
	struct passing passing = { span->text, false };
	enum walk_end end;

	if (from && !from->ip)
		return UNKNOWN;
	end = pt_walk(span, from, to, note_site, &passing);
	if (end == WALK_FITS)
		return FITS;
	/* In a loop, the CPU hung. No patch is what leads out of that. */
	return end == WALK_UNKNOWN || (end == WALK_MISFITS && passing.site) ? UNKNOWN : CONTRADICTS;
}

/* How many of the @tips the whole of the trace fits up to */
static size_t count_fitting(const struct pt_span *span, const struct tip *tips, size_t nr)
{
	size_t low = 0, high = nr;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (follow_code(span, NULL, tips[middle].end) == FITS)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/*
 * Code that lacks its patches loses the way before the seam. Taken one by one, the
 * stretches between TIPs fit in either lap, or pass a patch. One that does neither
 * has the seam in it, provided that its address is right. Returns its start, or 0.
 */
static size_t fit_stretches(const struct pt_span *span, bool garbled, const struct tip *tips,
			    size_t nr)
{
	enum fit before = UNKNOWN, verdict;

	for (size_t i = 0; i < nr; i++, before = verdict) {
		verdict = follow_code(span, &tips[i], i + 1 < nr ? tips[i + 1].end : span->size);
		if (verdict == CONTRADICTS && !tips[i].relative)
			return tips[i].end;
		if (verdict == CONTRADICTS || (i + 1 == nr && garbled))
			return before == FITS ? tips[i].end : 0;
	}
	return 0;
}

static size_t count_tips(const struct pt_span *span, size_t to)
{
	size_t nr = 0;

	while (nr < span->nr_tips && span->tips[nr].end <= to)
		nr++;
	return nr;
}

/* The end of the PSB+, or of the last TSC before @to. No chance gives a TSC that fits. */
static size_t certain_end(const struct pt_span *span, size_t to)
{
	struct pt_packets packets __free(pt_packets) = pt_packets_open(span->bytes, to);
	bool in_psb = true;
	size_t end = 0;

	while (pt_packets_next(&packets)) {
		if (in_psb || packets.packet.type == ppt_tsc)
			end = packets.end;
		in_psb = in_psb && packets.packet.type != ppt_psbend;
	}
	return end;
}

/*
 * An MTC has 8 bits, so one time in 256 the older lap's first one continues the
 * newer lap's, and seems to prove all up to @timed. The code knows better. A loop
 * that makes no packets has none after it, and code that is known to be what ran
 * never misfits. Returns how far the timing packets are to be believed.
 */
static size_t check_timing(const struct pt_span *span, __u64 time, size_t timed)
{
	size_t certain = certain_end(span, timed), nr = count_tips(span, timed), fitting;
	const struct tip *tips = span->tips;
	struct passing passing = { span->text, false };

	if (time > span->text->exact_after && follow_code(span, NULL, timed) == CONTRADICTS &&
	    follow_code(span, NULL, certain) == FITS) {
		fitting = count_fitting(span, tips, nr);
		return MAX(certain, fitting ? tips[fitting - 1].end : 0);
	}
	for (size_t i = MAX(count_tips(span, certain), 1) - 1; i < nr; i++)
		if (tips[i].ip &&
		    pt_walk(span, &tips[i], i + 1 < nr ? tips[i + 1].end : timed, note_site,
			    &passing) == WALK_LOOPS)
			return MAX(certain, tips[i].end);
	return timed;
}

/*
 * Packets from the older lap soon contradict the code. Taken and not-taken bits
 * fit any branch, but a TIP must come just when the code needs one. So the trace
 * goes on from @timed to the last TIP up to which it all fits. Returns that end.
 */
static size_t fit_code(const struct pt_span *span, size_t timed, bool garbled)
{
	size_t first = MAX(count_tips(span, timed), 1) - 1, nr = span->nr_tips - first;
	size_t fitting, end = 0;

	if (!nr)
		return timed;
	if (span->text->nr_sites)
		end = fit_stretches(span, garbled, span->tips + first, nr);
	fitting = count_fitting(span, span->tips + first, nr);
	if (fitting)
		end = MAX(end, span->tips[first + fitting - 1].end);
	return MAX(end, timed);
}

/* The seam between the laps lies after the newest PSB. */
__u64 pt_confirm_end(struct trace *trace, struct text *text)
{
	__u64 *psbs __free(free) = NULL, from, time;
	const struct perfbuf_aux *aux = trace->aux;
	size_t nr = pt_list_psbs(trace, 0, aux->size, &psbs), timed, end;
	struct pt_span span;

	if (!nr || aux->size + aux->doubtful - psbs[nr - 1] > PT_SPAN_MAX)
		return aux->size;
	from = psbs[nr - 1];
	pt_find_psb(trace, &from, &time);
	span = pt_span_read(trace, text, from, aux->size + aux->doubtful - from);
	timed = aux->size - from;
	end = check_timing(&span, time, timed);
	if (end == timed)
		end = fit_code(&span, timed, aux->garbled);
	pt_span_free(&span);
	return from + end;
}
