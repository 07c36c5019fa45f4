// SPDX-License-Identifier: GPL-2.0
/* The end of an Intel PT trace: how far back it starts, and how far a doubtful one goes on. */
#ifdef HAVE_LIBIPT
#include <intel-pt.h>
#endif

#include "intel_pt.h"

#define SPAN_MAX	BIT_ULL(20)	/* from one PSB to the next */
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

enum verdict { FITS, UNKNOWN, CONTRADICTS };

/* Whether the code can have made all of these packets, which start with a PSB. */
static enum verdict follow_code(struct text *text, __u8 *bytes, size_t size)
{
	struct pt_config config = { .size = sizeof(config), .begin = bytes, .end = bytes + size };
	struct pt_insn_decoder *decoder = must(pt_insn_alloc_decoder(&config));
	uint64_t offset, last_offset = 0;
	struct pt_event event;
	struct pt_insn insn = {};
	bool patched = false;
	size_t blind = 0;
	int status;

	pt_image_set_callback(pt_insn_get_image(decoder), read_code, text);
	status = pt_insn_sync_set(decoder, 0);
	while (status >= 0 && !(status & pts_eos) && blind++ < BLIND_MAX) {
		if (status & pts_event_pending)
			status = pt_insn_event(decoder, &event, sizeof(event));
		else
			status = pt_insn_next(decoder, &insn, sizeof(insn));
		patched |= text_is_site(text, insn.ip);
		if (!pt_insn_get_offset(decoder, &offset) && offset != last_offset) {
			last_offset = offset;
			blind = 0;
		}
	}
	pt_insn_free_decoder(decoder);
	if (status == -pte_eos || (status >= 0 && (status & pts_eos)))
		return FITS;
	/* The CPU hung there. No patch is what leads out of a loop. */
	if (status >= 0)
		return CONTRADICTS;
	return patched || status == -pte_nomap || status == -pte_retstack_empty ? UNKNOWN :
										  CONTRADICTS;
}

/* The offset after a TIP, and where the CPU went on: 0 if out of the trace. */
struct tip {
	size_t end;
	__u64 ip;
	bool relative;			/* to the last one, which may be of the other lap */
};

static size_t list_tips(__u8 *bytes, size_t size, struct tip **tips)
{
	struct pt_config config = { .size = sizeof(config), .begin = bytes, .end = bytes + size };
	struct pt_packet_decoder *decoder = must(pt_pkt_alloc_decoder(&config));
	struct pt_packet packet;
	size_t at = 0, nr = 0;
	__u64 last = 0;

	pt_pkt_sync_set(decoder, 0);
	while (pt_pkt_next(decoder, &packet, sizeof(packet)) > 0) {
		const struct pt_packet_ip *ip = &packet.payload.ip;

		at += packet.size;
		if (packet.type != ppt_tip && packet.type != ppt_tip_pge &&
		    packet.type != ppt_tip_pgd && packet.type != ppt_fup)
			continue;
		if (ip->ipc == pt_ipc_sext_48)
			last = (__s64)(ip->ip << 16) >> 16;
		else if (ip->ipc == pt_ipc_full)
			last = ip->ip;
		else if (ip->ipc == pt_ipc_update_48)
			last = (last & -BIT_ULL(48)) | ip->ip;
		else if (ip->ipc != pt_ipc_suppressed)
			last = (last & -BIT_ULL(ip->ipc == pt_ipc_update_16 ? 16 : 32)) | ip->ip;
		if (packet.type != ppt_fup)
			*append(*tips, nr) = (struct tip) {
				at, packet.type == ppt_tip_pgd || !ip->ipc ? 0 : last,
				ip->ipc == pt_ipc_update_16
			};
	}
	pt_pkt_free_decoder(decoder);
	return nr;
}

/* The last of the TIPs up to which all fits; 0 if there is none. */
static size_t fit_whole(struct text *text, __u8 *bytes, const struct tip *tips, size_t nr)
{
	size_t low = 0, high = nr;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (follow_code(text, bytes, tips[middle].end) == FITS)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? tips[low - 1].end : 0;
}

/* From one TIP on, behind a PSB+ that is made up: MODE.Exec of 64 bits, FUP, PSBEND. */
static enum verdict follow_stretch(struct text *text, const __u8 *bytes, const struct tip *from,
				   size_t to)
{
	static const char lead[] = PERFBUF_PT_PSB "\x99\x01\xdd........\x02\x23";
	size_t size = sizeof(lead) - 1;
	enum verdict verdict;
	__u8 *stretch;

	if (!from->ip)
		return UNKNOWN;
	stretch = memcpy(must(malloc(size + to - from->end)), lead, size);
	memcpy(stretch + size - 2 - sizeof(from->ip), &from->ip, sizeof(from->ip));
	memcpy(stretch + size, bytes + from->end, to - from->end);
	verdict = follow_code(text, stretch, size + to - from->end);
	free(stretch);
	return verdict;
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
		verdict = follow_stretch(text, bytes, &tips[i],
					 i + 1 < nr ? tips[i + 1].end : size);
		if (verdict == CONTRADICTS && !tips[i].relative)
			return tips[i].end;
		if (verdict == CONTRADICTS || (i + 1 == nr && garbled))
			return before == FITS ? tips[i].end : 0;
	}
	return 0;
}

/*
 * Packets from the older lap soon contradict the code. Taken and not-taken bits
 * fit any branch, but a TIP must come just when the code needs one. So the trace
 * goes on to the last TIP up to which it all fits. Returns that end.
 */
__u64 pt_confirm_end(struct perfbuf_aux *aux, struct text *text)
{
	__u64 *psbs = NULL, from;
	size_t nr = list_psbs(aux, 0, aux->size, &psbs), first = 0, size, end;
	struct tip *tips = NULL;
	__u8 *bytes;

	from = nr ? psbs[nr - 1] : 0;
	free(psbs);
	if (!nr || aux->size + aux->doubtful - from > SPAN_MAX)
		return aux->size;
	size = aux->size + aux->doubtful - from;
	bytes = read_span(aux, from, size);
	nr = list_tips(bytes, size, &tips);
	while (first + 1 < nr && from + tips[first + 1].end <= aux->size)
		first++;

	end = nr ? fit_whole(text, bytes, tips + first, nr - first) : 0;
	if (nr && text->nr_sites) {
		size_t other = fit_stretches(text, bytes, size, aux->garbled, tips + first,
					     nr - first);

		end = MAX(end, other);
	}
	free(tips);
	free(bytes);
	return MAX(from + end, aux->size);
}

#else

__u64 pt_confirm_end(struct perfbuf_aux *aux, struct text *text)
{
	return aux->size;
}

#endif
