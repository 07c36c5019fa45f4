// SPDX-License-Identifier: GPL-2.0
#include <endian.h>

#include "lib/ring/pt_packet.h"

static size_t extended_size(__u8 opcode)
{
	static const __u8 sizes[256] = {
		[0x03] = 4,				/* CBR */
		[0x12] = 6, [0x92] = 6, [0x32] = 10, [0xb2] = 10,	/* PTW */
		[0x13] = 4, [0x53] = 11,		/* CFE, EVD */
		[0x22] = 4, [0xa2] = 7, [0xc2] = 10,	/* PWRE, PWRX, MWAIT */
		[0x43] = 8, [0xc8] = 7,			/* PIP, VMCS */
		[0x62] = 2, [0xe2] = 2,			/* EXSTOP */
		[0x83] = 2, [0xf3] = 2,			/* TraceStop, OVF */
		[0xa3] = 8, [0xc3] = 11,		/* long TNT, MNT */
		[EXTENDED_PSB] = PSB_SIZE, [EXTENDED_PSBEND] = 2, [EXTENDED_TMA] = 7,
	};

	return sizes[opcode];
}

static size_t ip_packet_size(__u8 header)
{
	static const __u8 sizes[8] = { 1, 3, 5, 7, 7, 0, 9, 0 };

	return sizes[header >> 5];
}

size_t perfbuf_pt_packet(const __u8 *bytes, size_t room, enum perfbuf_pt_kind *kind)
{
	size_t size = 1;

	*kind = PERFBUF_PT_OTHER;
	if (!room)
		return 0;
	if (bytes[0] == PACKET_EXTENDED) {
		size = room > 1 ? extended_size(bytes[1]) : 0;
		if (size && bytes[1] == 0xa3)
			*kind = PERFBUF_PT_TNT;
	} else if (!(bytes[0] & 1)) {
		*kind = bytes[0] ? PERFBUF_PT_TNT : PERFBUF_PT_OTHER;
	} else if (bytes[0] & 2) {			/* CYC */
		for (bool more = bytes[0] & 4; more; size++)
			more = size < room && (bytes[size] & 1);
	} else if (bytes[0] == PACKET_TSC) {
		size = 8;
	} else if (bytes[0] == PACKET_MTC || bytes[0] == PACKET_MODE) {
		size = 2;
	} else if ((bytes[0] & 0x1f) == 0x1d) {		/* FUP */
		size = ip_packet_size(bytes[0]);
	} else if ((bytes[0] & 0x0f) == 0x01 || (bytes[0] & 0x1f) == 0x0d) {
		*kind = PERFBUF_PT_TIP;
		size = ip_packet_size(bytes[0]);
	} else {
		size = 0;
	}
	return size <= room ? size : 0;
}

/* The little-endian number in the @size bytes from @bytes on */
static __u64 payload(const __u8 *bytes, size_t size)
{
	__u64 word = 0;

	memcpy(&word, bytes, size);
	return le64toh(word);
}

/* Padding and cycle counts can come between any two packets. */
static bool is_filler(const __u8 *packet)
{
	return !packet[0] || (packet[0] & 3) == 3;
}

bool perfbuf__pt_stamp(struct stamp *stamp, const __u8 *bytes, size_t room)
{
	bool is_psb = bytes[0] != PACKET_TSC, has_tsc = false, non_root = false;
	enum perfbuf_pt_kind kind;
	__u64 vmcs = 0;

	*stamp = (struct stamp){};
	room = MIN(room, PSB_PLUS_MAX);
	for (size_t at = 0, size;; at += size) {
		const __u8 *packet = bytes + at;

		size = perfbuf_pt_packet(packet, room - at, &kind);
		if (!size || kind != PERFBUF_PT_OTHER)
			break;
		if (*packet == PACKET_TSC && !has_tsc) {
			has_tsc = true;
			stamp->tsc = payload(packet + 1, 7) << 8;
			stamp->size = at + size;
		} else if (is_extended(packet, EXTENDED_TMA) && !stamp->has_ctc) {
			stamp->has_ctc = true;
			stamp->ctc = payload(packet + 2, 2);
			stamp->size = at + size;
		} else if (!is_psb && !is_filler(packet)) {
			break;
		} else if (is_extended(packet, EXTENDED_PIP)) {
			non_root = is_non_root(packet);
		} else if (is_extended(packet, EXTENDED_VMCS)) {
			vmcs = payload(packet + 2, 5);
		} else if (is_extended(packet, EXTENDED_PSBEND)) {
			stamp->size = at + size;
			stamp->guest = non_root ? vmcs + 1 : 0;
			return has_tsc;
		}
	}
	return !is_psb && has_tsc;
}
