// SPDX-License-Identifier: GPL-2.0
/* The end of an Intel PT trace: how far back it starts, and how far a doubtful one goes on. */
#include "pt_walk.h"

#define REPEATS_MAX	16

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
	size_t nr = pt_list_psbs(aux, from, to, &psbs);

	while (nr-- && weight < packets * REPEATS_MAX) {
		size_t size = MIN(to - psbs[nr], SPAN_MAX);
		__u8 *bytes = pt_read_span(aux, psbs[nr], size);

		weight += weigh(bytes, size);
		free(bytes);
		from = psbs[nr];
		to = from;
	}
	free(psbs);
	return from;
}

#define PACKET_MAX	16
#define PACKET_TSC	0x19
#define PACKET_MODE	0x99

static bool is_fup(const __u8 *packet)
{
	return (packet[0] & 0x1f) == 0x1d;
}

static bool is_psbend(const __u8 *packet)
{
	return packet[0] == 0x02 && packet[1] == 0x23;
}

/*
 * For a trace that was cut at any byte: the end of its last packet that needs no
 * other. With the padding that follows, part of an address would be a wrong one.
 */
__u64 pt_whole_end(struct perfbuf_aux *aux, __u64 from, __u64 to)
{
	__u64 *psbs = NULL;
	size_t nr = pt_list_psbs(aux, MAX(from, to - MIN(to, SPAN_MAX)), to, &psbs);
	size_t size, at, step, end = 0;
	bool in_psb = true, needs_tip = false;
	enum perfbuf_pt_kind kind;
	__u8 *bytes;

	if (!nr)
		return to;
	from = psbs[nr - 1];
	free(psbs);
	size = to - from;
	bytes = pt_read_span(aux, from, size);

	for (at = 0; (step = perfbuf_pt_packet(bytes + at, size - at, &kind)); at += step) {
		if (in_psb)
			in_psb = !is_psbend(bytes + at);
		else if (is_fup(bytes + at) || bytes[at] == PACKET_MODE)
			needs_tip = true;
		else if (kind != PERFBUF_PT_OTHER)
			needs_tip = false;
		if (!in_psb && !needs_tip)
			end = at + step;
	}
	free(bytes);

	/* Damage further back is for the decoder to report. */
	return size - at < PACKET_MAX ? from + end : to;
}

#ifdef HAVE_LIBIPT

enum verdict { FITS, UNKNOWN, CONTRADICTS };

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
static enum verdict follow_code(struct text *text, const __u8 *bytes, const struct tip *from,
				size_t to)
{
	struct passing passing = { text, false };
	enum walk_end end;

	if (from && !from->ip)
		return UNKNOWN;
	end = pt_walk(text, bytes, from, to, note_site, &passing);
	if (end == WALK_FITS)
		return FITS;
	/* In a loop, the CPU hung. No patch is what leads out of that. */
	return end == WALK_UNKNOWN || (end == WALK_MISFITS && passing.site) ? UNKNOWN : CONTRADICTS;
}

/* How many of the @tips the whole of the trace fits up to */
static size_t count_fitting(struct text *text, const __u8 *bytes, const struct tip *tips, size_t nr)
{
	size_t low = 0, high = nr;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (follow_code(text, bytes, NULL, tips[middle].end) == FITS)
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
static size_t fit_stretches(struct text *text, const __u8 *bytes, size_t size, bool garbled,
			    const struct tip *tips, size_t nr)
{
	enum verdict before = UNKNOWN, verdict;

	for (size_t i = 0; i < nr; i++, before = verdict) {
		verdict = follow_code(text, bytes, &tips[i], i + 1 < nr ? tips[i + 1].end : size);
		if (verdict == CONTRADICTS && !tips[i].relative)
			return tips[i].end;
		if (verdict == CONTRADICTS || (i + 1 == nr && garbled))
			return before == FITS ? tips[i].end : 0;
	}
	return 0;
}

/* From the newest PSB on. The seam is in it. */
struct last_span {
	__u64 from, time;
	__u8 *bytes;
	size_t size;
	struct tip *tips;
	size_t nr_tips;
};

static bool read_last_span(struct perfbuf_aux *aux, struct last_span *span)
{
	__u64 *psbs = NULL;
	size_t nr = pt_list_psbs(aux, 0, aux->size, &psbs);

	span->from = nr ? psbs[nr - 1] : 0;
	free(psbs);
	if (!nr || aux->size + aux->doubtful - span->from > SPAN_MAX)
		return false;
	pt_find_psb(aux, &span->from, &span->time);
	span->size = aux->size + aux->doubtful - span->from;
	span->bytes = pt_read_span(aux, span->from, span->size);
	span->nr_tips = pt_list_tips(span->bytes, span->size, &span->tips);
	return true;
}

static size_t count_tips(const struct last_span *span, size_t to)
{
	size_t nr = 0;

	while (nr < span->nr_tips && span->tips[nr].end <= to)
		nr++;
	return nr;
}

/* The end of the PSB+, or of the last TSC before @to. No chance gives a TSC that fits. */
static size_t certain_end(const struct last_span *span, size_t to)
{
	enum perfbuf_pt_kind kind;
	size_t end = 0, step;
	bool in_psb = true;

	for (size_t at = 0; (step = perfbuf_pt_packet(span->bytes + at, to - at, &kind));
	     at += step) {
		if (in_psb || span->bytes[at] == PACKET_TSC)
			end = at + step;
		in_psb = in_psb && !is_psbend(span->bytes + at);
	}
	return end;
}

/*
 * An MTC has 8 bits, so one time in 256 the older lap's first one continues the
 * newer lap's, and seems to prove all up to @timed. The code knows better. A loop
 * that makes no packets has none after it, and code that is known to be what ran
 * never misfits. Returns how far the timing packets are to be believed.
 */
static size_t check_timing(struct text *text, const struct last_span *span, size_t timed)
{
	size_t certain = certain_end(span, timed), nr = count_tips(span, timed), fitting;
	const struct tip *tips = span->tips;
	struct passing passing = { text, false };

	if (span->time > text->exact_after &&
	    follow_code(text, span->bytes, NULL, timed) == CONTRADICTS &&
	    follow_code(text, span->bytes, NULL, certain) == FITS) {
		fitting = count_fitting(text, span->bytes, tips, nr);
		return MAX(certain, fitting ? tips[fitting - 1].end : 0);
	}
	for (size_t i = MAX(count_tips(span, certain), 1) - 1; i < nr; i++)
		if (tips[i].ip &&
		    pt_walk(text, span->bytes, &tips[i], i + 1 < nr ? tips[i + 1].end : timed,
			    note_site, &passing) == WALK_LOOPS)
			return MAX(certain, tips[i].end);
	return timed;
}

/*
 * Packets from the older lap soon contradict the code. Taken and not-taken bits
 * fit any branch, but a TIP must come just when the code needs one. So the trace
 * goes on from @timed to the last TIP up to which it all fits. Returns that end.
 */
static size_t fit_code(struct text *text, const struct last_span *span, size_t timed, bool garbled)
{
	size_t first = MAX(count_tips(span, timed), 1) - 1, nr = span->nr_tips - first;
	size_t fitting, end = 0;

	if (!nr)
		return timed;
	if (text->nr_sites)
		end = fit_stretches(text, span->bytes, span->size, garbled, span->tips + first, nr);
	fitting = count_fitting(text, span->bytes, span->tips + first, nr);
	if (fitting)
		end = MAX(end, span->tips[first + fitting - 1].end);
	return MAX(end, timed);
}

/* Where a wrapped trace with no clean stop ends. That may be short of @aux->size. */
__u64 pt_confirm_end(struct perfbuf_aux *aux, struct text *text)
{
	struct last_span span = {};
	size_t timed, end;

	if (!read_last_span(aux, &span))
		return aux->size;
	timed = aux->size - span.from;
	end = check_timing(text, &span, timed);
	if (end == timed)
		end = fit_code(text, &span, timed, aux->garbled);
	free(span.tips);
	free(span.bytes);
	return span.from + end;
}

#else

__u64 pt_confirm_end(struct perfbuf_aux *aux, struct text *text)
{
	return aux->size;
}

#endif
