// SPDX-License-Identifier: GPL-2.0
/*
 *		as the CPU writes it			as it becomes
 *   entry	PIP (non-root), TIP			TIP.PGD
 *   a PSB+	PSB, FUP, PIP (non-root), TSC, PSBEND	PSB, PSBEND
 *   exit	FUP, PIP (root), TIP			MODE.Exec, TIP.PGE
 *
 * MTC and CYC stay, since they count the same in a guest.
 */
#include "trace/pt.h"
#include "trace/pt_guests.h"

#define BLOCK		(64 << 10)
#define TIP_PGD		0x01

static bool enters_guest(const struct pt_packet *packet)
{
	return packet->type == ppt_pip && packet->payload.pip.nr;
}

static bool has_entry(const __u8 *bytes, size_t size, enum pt_packet_type until)
{
	struct pt_packets packets __free(pt_packets) = pt_packets_open(bytes, size);

	while (pt_packets_next(&packets) && packets.packet.type != until)
		if (enters_guest(&packets.packet))
			return true;
	return false;
}

/* Few traces have even the bytes of such a PIP, so those are looked for first. */
static bool may_have_guests(struct trace *trace, __u64 size)
{
	__u8 *block __free(free) = must(malloc(BLOCK + 2));

	for (__u64 from = 0; from < size; from += BLOCK) {
		const __u8 *end = block + MIN(size - from, BLOCK + 2), *at = block;

		trace_read(trace, block, from, end - block);
		for (; (at = memmem(at, end - at, "\x02\x43", 2)) && at + 2 < end; at += 2)
			if (at[2] & 1)
				return true;
	}
	return false;
}

struct dropping {
	enum { IN_HOST, IN_GUEST, EXITING } state;
	bool in_psb;
	__u8 *exit;			/* where the PIP of the exit was */
	__u64 last_ip;
	__u64 nr_guests;
};

/* The address is given in full, as the last one was the guest's. The PIP has left room. */
static void resume_host(struct dropping *d, __u8 *end)
{
	__u64 ip = htole64(d->last_ip);

	memset(d->exit, 0, end - d->exit);
	if (end - d->exit >= 3 + (ssize_t)sizeof(ip))
		memcpy(mempcpy(d->exit, (__u8[]){ 0x99, PT_MODE_64, 0xd1 }, 3), &ip, sizeof(ip));
	d->state = IN_HOST;
}

static void take_psb(struct dropping *d, const __u8 *bytes, size_t room)
{
	bool in_guest = has_entry(bytes, MIN(room, PSB_PLUS_MAX), ppt_psbend);

	d->nr_guests += in_guest && d->state != IN_GUEST;
	d->state = in_guest ? IN_GUEST : IN_HOST;
	d->in_psb = true;
}

static void take_packet(struct dropping *d, const struct pt_packet *packet, __u8 *bytes,
			size_t size)
{
	bool leaves = d->state == IN_HOST && enters_guest(packet);

	d->in_psb &= packet->type != ppt_psbend;
	d->last_ip = pt_last_ip(packet, d->last_ip);
	if (packet->type == ppt_psb || packet->type == ppt_psbend || packet->type == ppt_mtc ||
	    packet->type == ppt_cyc || (d->state == IN_HOST && !leaves))
		return;

	memset(bytes, 0, size);
	if (leaves) {
		*bytes = TIP_PGD;
		d->nr_guests++;
	}
	if (packet->type == ppt_pip && !d->in_psb) {
		d->state = enters_guest(packet) ? IN_GUEST : EXITING;
		d->exit = bytes;
	} else if (d->state == EXITING &&
		   (packet->type == ppt_tip || packet->type == ppt_tip_pge)) {
		resume_host(d, bytes + size);
	}
}

/* From a PSB up to the first bad packet. Returns how far that is. */
static size_t drop_in_run(struct dropping *d, __u8 *bytes, size_t size)
{
	struct pt_packets packets __free(pt_packets) = pt_packets_open(bytes, size);

	while (pt_packets_next(&packets)) {
		if (packets.packet.type == ppt_psb)
			take_psb(d, bytes + packets.start, size - packets.start);
		take_packet(d, &packets.packet, bytes + packets.start, packets.end - packets.start);
	}
	return MAX(packets.end, PT_PSB_SIZE);
}

void pt_drop_guests(struct trace *trace)
{
	__u64 size = trace->aux->size + trace->aux->doubtful;
	__u8 *bytes, *at, *psb;
	struct dropping d = {};

	if (!may_have_guests(trace, size))
		return;

	bytes = trace_copy(trace, 0, size);
	for (at = bytes; (psb = memmem(at, bytes + size - at, PERFBUF_PT_PSB, PT_PSB_SIZE));)
		at = psb + drop_in_run(&d, psb, bytes + size - psb);

	trace->nr_guests = d.nr_guests;
	if (d.nr_guests)
		trace->bytes = bytes;
	else
		free(bytes);
}
