/* SPDX-License-Identifier: GPL-2.0 */
/* As much of Intel PT's packets as it takes to find the end of a trace. */
#ifndef PERFBUF_PT_PACKET_H
#define PERFBUF_PT_PACKET_H

#include "lib/internal.h"

#define PSB_SIZE	(sizeof(PERFBUF_PT_PSB) - 1)
#define PSB_PLUS_MAX	256

enum { PACKET_EXTENDED = 0x02, PACKET_TSC = 0x19, PACKET_MTC = 0x59, PACKET_MODE = 0x99 };
enum {
	EXTENDED_PSBEND = 0x23, EXTENDED_PIP = 0x43, EXTENDED_TMA = 0x73, EXTENDED_PSB = 0x82,
	EXTENDED_VMCS = 0xc8, EXTENDED_OVF = 0xf3,
};

static inline bool is_extended(const __u8 *packet, __u8 opcode)
{
	return packet[0] == PACKET_EXTENDED && packet[1] == opcode;
}

/* Whether a PIP says that a guest runs */
static inline bool is_non_root(const __u8 *pip)
{
	return pip[2] & 1;
}

/* What a PSB+ tells, or a TSC with its TMA */
struct stamp {
	size_t size;		/* of those packets */
	__u64 tsc;		/* at the top of the word, so that differences wrap as it does */
	bool has_ctc;
	__u16 ctc;		/* the crystal's clock, which no guest and no jump changes */
	__u64 guest;		/* whose TSC that is: 0 for the host, else its VMCS plus 1 */
};

/* @bytes start with a PSB or a TSC. Returns false for a PSB+ that is torn, or has no TSC. */
bool perfbuf__pt_stamp(struct stamp *stamp, const __u8 *bytes, size_t room);

#endif /* PERFBUF_PT_PACKET_H */
