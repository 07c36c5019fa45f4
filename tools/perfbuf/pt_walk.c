// SPDX-License-Identifier: GPL-2.0
/* Following the kernel's code along pieces of an Intel PT trace, with libipt. */
#ifdef HAVE_LIBIPT
#include <intel-pt.h>
#endif

#include "pt_walk.h"

__u8 *pt_read_span(struct perfbuf_aux *aux, __u64 from, size_t size)
{
	__u8 *bytes = must(malloc(size + 1));

	if (perfbuf_aux_read(aux, bytes, from, size))
		die("%s: %s", aux->buffer->name, perfbuf_error());
	return bytes;
}

size_t pt_list_psbs(struct perfbuf_aux *aux, __u64 from, __u64 to, __u64 **psbs)
{
	size_t nr = 0;
	__u64 time;

	for (; pt_find_psb(aux, &from, &time) && from < to; from += strlen(PERFBUF_PT_PSB))
		*append(*psbs, nr) = from;
	return nr;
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

/* The packet at @bytes is the one at @base of what the visitor knows. */
static enum walk_end walk(struct text *text, const __u8 *bytes, size_t size, ssize_t base,
			  walk_visitor *visit, void *context)
{
	struct pt_config config = {
		.size = sizeof(config), .begin = (__u8 *)bytes, .end = (__u8 *)bytes + size
	};
	struct pt_insn_decoder *decoder = must(pt_insn_alloc_decoder(&config));
	uint64_t offset = 0, last_offset = 0;
	struct pt_event event;
	size_t blind = 0;
	int status;

	pt_image_set_callback(pt_insn_get_image(decoder), read_code, text);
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

/*
 * Visit each instruction up to the offset @to, from the PSB or, if given, the TIP
 * @from. That is put behind a PSB+ which is made up: MODE.Exec of 64 bits, FUP, PSBEND.
 */
enum walk_end pt_walk(struct text *text, const __u8 *bytes, const struct tip *from, size_t to,
		      walk_visitor *visit, void *context)
{
	static const char lead[] = PERFBUF_PT_PSB "\x99\x01\xdd........\x02\x23";
	size_t size = sizeof(lead) - 1;
	enum walk_end end;
	__u8 *stretch;

	if (!from)
		return walk(text, bytes, to, 0, visit, context);
	stretch = memcpy(must(malloc(size + to - from->end)), lead, size);
	memcpy(stretch + size - 2 - sizeof(from->ip), &from->ip, sizeof(from->ip));
	memcpy(stretch + size, bytes + from->end, to - from->end);
	end = walk(text, stretch, size + to - from->end, from->end - size, visit, context);
	free(stretch);
	return end;
}

size_t pt_list_tips(__u8 *bytes, size_t size, struct tip **tips)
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

#endif
