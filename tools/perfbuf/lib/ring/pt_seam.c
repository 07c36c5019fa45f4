// SPDX-License-Identifier: GPL-2.0
/*
 * Where an Intel PT trace ends, if the machine died before aux_head was stored.
 *
 *          newest PSB              seam       oldest PSB
 *   ... -------+-------------+------|-----+-------+------- ...
 *              |   proven    |  doubtful  |
 *
 * The TSCs of the PSBs rise around the ring and fall once, which is where the
 * seam is. From the newest PSB on, a later TSC or the next MTC in sequence proves
 * that all before it is new. An impossible packet or an earlier TSC proves that
 * the seam has been passed. The packets between these look the same in any lap.
 */
#include <endian.h>

#include "lib/internal.h"

#define PSB_SIZE	(sizeof(PERFBUF_PT_PSB) - 1)
#define PSB_PLUS_MAX	256
#define BLOCK		16384
#define UNUSED_MIN	32		/* more zeros than padding accounts for */
#define SPAN_MAX	(65 << 20)	/* PSBs are never further apart */
#define TSC_STEP_MAX	BIT_ULL(44)	/* over an hour */
#define MTC_PERIOD(config) ((config) >> 14 & 0xf)

enum { PACKET_EXTENDED = 0x02, PACKET_TSC = 0x19, PACKET_MTC = 0x59, PACKET_MODE = 0x99 };
enum { EXTENDED_PSBEND = 0x23, EXTENDED_TMA = 0x73, EXTENDED_PSB = 0x82 };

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

static bool is_extended(const __u8 *packet, __u8 opcode)
{
	return packet[0] == PACKET_EXTENDED && packet[1] == opcode;
}

/* Shifted to the top of the word, so that differences wrap as the counter does. */
static __u64 tsc_of(const __u8 *packet)
{
	__u64 word;

	memcpy(&word, packet, sizeof(word));
	return le64toh(word) & ~0xffULL;
}

static __s64 tsc_step(__u64 from, __u64 to)
{
	return (__s64)(to - from) / 256;
}

struct psb {
	__u64 offset, tsc;
};

struct seam {
	struct perfbuf_aux *aux;
	struct psb *psbs;		/* those that are whole and have a TSC */
	size_t nr_psbs;
	__u64 used;			/* the ring is zero from here on */
};

static int note_psb(struct seam *seam, __u64 offset, const __u8 *bytes, size_t room)
{
	const __u8 *tsc = NULL;
	enum perfbuf_pt_kind kind;
	size_t size;

	for (size_t at = PSB_SIZE; (size = perfbuf_pt_packet(bytes + at, room - at, &kind));
	     at += size) {
		if (kind != PERFBUF_PT_OTHER)
			break;
		if (bytes[at] == PACKET_TSC)
			tsc = bytes + at;
		if (!tsc || !is_extended(bytes + at, EXTENDED_PSBEND))
			continue;
		if (grow(seam->psbs, seam->nr_psbs))
			return -ENOMEM;
		seam->psbs[seam->nr_psbs++] = (struct psb){ offset, tsc_of(tsc) };
		break;
	}
	return 0;
}

static int survey(struct seam *seam)
{
	__u64 ring_size = seam->aux->buffer->aux_size;
	__u8 block[BLOCK + PSB_PLUS_MAX];
	int err = 0;

	for (__u64 offset = 0; offset < ring_size && !err; offset += BLOCK) {
		size_t size = MIN(BLOCK, ring_size - offset);
		size_t room = size + MIN(PSB_PLUS_MAX, ring_size), used = size;
		const __u8 *at = block;

		err = perfbuf__aux_ring(seam->aux, block, offset, room);
		while (!err && (at = memmem(at, block + room - at, PERFBUF_PT_PSB, PSB_SIZE)) &&
		       at < block + size) {
			err = note_psb(seam, offset + (at - block), at,
				       MIN(block + room - at, PSB_PLUS_MAX));
			at += PSB_SIZE;
		}
		while (!err && used && !block[used - 1])
			used--;
		if (used)
			seam->used = offset + used;
	}
	return err;
}

static bool later(const struct seam *seam, size_t a, size_t b)
{
	return tsc_step(seam->psbs[b % seam->nr_psbs].tsc, seam->psbs[a % seam->nr_psbs].tsc) > 0;
}

/* One damaged TSC makes a fall too, but not one that its neighbours have a part in. */
static size_t find_newest(const struct seam *seam)
{
	size_t nr = seam->nr_psbs, newest = 0;

	for (size_t i = 0; i < nr; i++) {
		if (later(seam, i, i + 1) && later(seam, i + nr - 1, i + 1) &&
		    later(seam, i, i + 2))
			return i;
		if (later(seam, i, newest))
			newest = i;
	}
	return newest;
}

static unsigned int mtc_period(const struct perfbuf_buffer *buffer)
{
	for (size_t i = 0; i < buffer->nr_events; i++)
		if (buffer->events[i]->aux)
			return MTC_PERIOD(buffer->events[i]->attr.config);
	return 0;
}

struct proof {
	size_t proven, passed;
	size_t by_tsc;			/* @proven, if no MTC is believed */
	bool garbled;			/* at @passed */
	unsigned int period;
	__u8 mtc, known;		/* the last MTC, and the bits of it that a TMA has told */
};

static void take_tma(struct proof *proof, const __u8 *packet)
{
	proof->mtc = (packet[2] | packet[3] << 8) >> proof->period;
	proof->known = 0xffff >> proof->period;
}

static bool mtc_is(const struct proof *proof, __u8 mtc, __u8 known)
{
	return proof->known && !((proof->mtc ^ mtc) & proof->known & known);
}

/* By chance the old lap's MTCs can continue the new one's. They then lead up to its TMA. */
static void doubt_mtcs(struct proof *proof, const __u8 *bytes, size_t size)
{
	struct proof old = *proof;
	enum perfbuf_pt_kind kind;
	size_t step;

	for (; (step = perfbuf_pt_packet(bytes, size, &kind)) && kind == PERFBUF_PT_OTHER;
	     bytes += step, size -= step) {
		if (!is_extended(bytes, EXTENDED_TMA))
			continue;
		take_tma(&old, bytes);
		if (mtc_is(proof, old.mtc, old.known) || mtc_is(proof, old.mtc - 1, old.known))
			proof->proven = proof->by_tsc;
		return;
	}
}

/* @bytes start at the newest PSB. The oldest is at @limit, and its packets are there too. */
static void prove(struct proof *proof, const __u8 *bytes, size_t limit, size_t size, __u64 tsc)
{
	enum perfbuf_pt_kind kind;
	bool sure = true, tma_due = false;
	size_t at, step;

	for (at = 0; (step = perfbuf_pt_packet(bytes + at, limit - at, &kind)); at += step) {
		const __u8 *packet = bytes + at;

		if (*packet == PACKET_TSC) {
			if ((__u64)tsc_step(tsc, tsc_of(packet)) > TSC_STEP_MAX)
				break;
			tsc = tsc_of(packet);
			proof->by_tsc = at + step;
			proof->proven = at + step;
			proof->known = 0;
			tma_due = true;
		} else if (is_extended(packet, EXTENDED_TMA) && tma_due) {
			/* Any other is the older lap's, and its TSC has been overwritten. */
			take_tma(proof, packet);
			tma_due = false;
		} else if (*packet == PACKET_MTC && mtc_is(proof, packet[1] - 1, 0xff)) {
			proof->mtc = packet[1];
			proof->known = 0xff;
			proof->proven = at + step;
		} else if (*packet == PACKET_MTC) {
			proof->known = 0;
		} else if (sure && is_extended(packet, EXTENDED_PSBEND)) {
			proof->by_tsc = at + step;
			proof->proven = at + step;
			sure = false;
		}
	}
	proof->passed = at;
	proof->garbled = !step && at < limit;
	doubt_mtcs(proof, bytes + at, size - at);
}

/* The last packet of a ring that has not wrapped may end in zeros. */
static size_t whole_packets(const __u8 *bytes, size_t used, size_t size)
{
	enum perfbuf_pt_kind kind;
	size_t at = 0, step;

	while (at < used && (step = perfbuf_pt_packet(bytes + at, size - at, &kind)))
		at += step;
	return MAX(at, used);
}

static int place(struct seam *seam)
{
	struct perfbuf_aux *aux = seam->aux;
	struct proof proof = { .period = mtc_period(aux->buffer) };
	__u64 ring_size = aux->buffer->aux_size, span, held;
	const struct psb *newest, *oldest;
	size_t index;
	__u8 *bytes;
	int err;

	aux->wrapped = ring_size - seam->used < UNUSED_MIN &&
		       !(aux->buffer->flags & PERF_BUFFER_KEEP_OLDEST);
	aux->size = aux->wrapped ? 0 : seam->used;
	if (!seam->nr_psbs)
		return 0;

	index = find_newest(seam);
	newest = &seam->psbs[index];
	oldest = &seam->psbs[(index + 1) % seam->nr_psbs];
	span = (oldest->offset - newest->offset - 1) % ring_size + 1;
	/* The zeros are only a page that was lost. */
	aux->wrapped |= oldest > newest && !(aux->buffer->flags & PERF_BUFFER_KEEP_OLDEST);
	if (!aux->wrapped)
		span = MIN(seam->used + PSB_SIZE, ring_size) - newest->offset;

	held = MIN(span, SPAN_MAX);
	bytes = perfbuf__zalloc(held + PSB_PLUS_MAX);
	if (!bytes)
		return -ENOMEM;
	err = perfbuf__aux_ring(aux, bytes, newest->offset, held + PSB_PLUS_MAX);
	if (!err && aux->wrapped) {
		prove(&proof, bytes, held, held + PSB_PLUS_MAX, newest->tsc);
		aux->start = oldest->offset;
		aux->size = ring_size - span + proof.proven;
		aux->doubtful = proof.passed - proof.proven;
		aux->garbled = proof.garbled;
	} else if (!err) {
		aux->size = newest->offset +
			    whole_packets(bytes, seam->used - newest->offset, held);
	}
	free(bytes);
	return err;
}

int perfbuf__pt_find_seam(struct perfbuf_aux *aux)
{
	struct seam seam = { .aux = aux };
	int err = survey(&seam) ?: place(&seam);

	free(seam.psbs);
	return err;
}
