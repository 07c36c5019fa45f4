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
 *
 * A guest has a TSC of its own, so only the PSBs of the host count, or if there are none, those
 * of one guest. The crystal's clock is the same for all, and tells where the TSC has jumped.
 */
#include "lib/ring/pt_packet.h"

#define BLOCK		16384
#define UNUSED_MIN	32		/* more zeros than padding accounts for */
#define SPAN_MAX	(65 << 20)	/* PSBs are never further apart */
#define TSC_STEP_MAX	BIT_ULL(44)	/* over an hour */
#define DROPS_MAX	2		/* of MTCs in a row */
#define CTC_SLACK	3		/* for the rounding of two stamps */
#define MTC_PERIOD(config) ((config) >> 14 & 0xf)

struct psb {
	__u64 offset;
	struct stamp stamp;
};

struct seam {
	struct perfbuf_aux *aux;
	struct psb *psbs;		/* those that are whole and have a TSC */
	size_t nr_psbs;
	__u64 used;			/* the ring is zero from here on */
	unsigned int mtc_period;
	__u32 tsc_ticks, ctc_ticks;	/* in the same time; 0 if that is not known */
};

static int note_psb(struct seam *seam, __u64 offset, const __u8 *bytes, size_t room)
{
	struct stamp stamp;

	if (!perfbuf__pt_stamp(&stamp, bytes, room))
		return 0;
	if (grow(seam->psbs, seam->nr_psbs))
		return -ENOMEM;
	seam->psbs[seam->nr_psbs++] = (struct psb){ offset, stamp };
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
			err = note_psb(seam, offset + (at - block), at, block + room - at);
			at += PSB_SIZE;
		}
		while (!err && used && !block[used - 1])
			used--;
		if (used)
			seam->used = offset + used;
	}
	return err;
}

static void keep_one_clock(struct seam *seam)
{
	__u64 guest = seam->psbs[0].stamp.guest;
	size_t nr = 0;

	for (size_t i = 0; i < seam->nr_psbs; i++)
		guest = seam->psbs[i].stamp.guest ? guest : 0;
	for (size_t i = 0; i < seam->nr_psbs; i++)
		if (seam->psbs[i].stamp.guest == guest)
			seam->psbs[nr++] = seam->psbs[i];
	seam->nr_psbs = nr;
}

static const struct psb *psb_at(const struct seam *seam, size_t index)
{
	return &seam->psbs[index % seam->nr_psbs];
}

static __s64 tsc_step(const struct stamp *from, const struct stamp *to)
{
	return (__s64)(to->tsc - from->tsc) / 256;
}

/* Whether the TSC has not kept pace with the crystal between the two */
static bool has_jumped(const struct seam *seam, const struct stamp *from, const struct stamp *to)
{
	__s64 cycles = tsc_step(from, to), ticks;

	if (!seam->tsc_ticks || !from->has_ctc || !to->has_ctc)
		return false;
	ticks = cycles / seam->tsc_ticks * seam->ctc_ticks +
		cycles % seam->tsc_ticks * seam->ctc_ticks / seam->tsc_ticks;
	return (__u16)(to->ctc - from->ctc - ticks + CTC_SLACK) > 2 * CTC_SLACK;
}

static bool jumps_after(const struct seam *seam, size_t index)
{
	return has_jumped(seam, &psb_at(seam, index)->stamp, &psb_at(seam, index + 1)->stamp);
}

static bool later(const struct seam *seam, size_t a, size_t b)
{
	return tsc_step(&psb_at(seam, b)->stamp, &psb_at(seam, a)->stamp) > 0;
}

/* One damaged TSC makes a fall too, but not one that its neighbours have a part in. */
static size_t find_fall(const struct seam *seam)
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

/* The bytes from a PSB to the next, and after them that one's PSB+ */
struct span {
	__u8 *bytes;
	size_t size;
};

static __u64 distance_after(const struct seam *seam, size_t index)
{
	return (psb_at(seam, index + 1)->offset - psb_at(seam, index)->offset - 1) %
	       seam->aux->buffer->aux_size + 1;
}

static int read_span(const struct seam *seam, size_t index, __u64 size, struct span *span)
{
	span->size = MIN(size, SPAN_MAX);
	span->bytes = perfbuf__zalloc(span->size + PSB_PLUS_MAX);
	if (!span->bytes)
		return -ENOMEM;
	return perfbuf__aux_ring(seam->aux, span->bytes, psb_at(seam, index)->offset,
				 span->size + PSB_PLUS_MAX);
}

/* The MTCs since the last TMA */
struct chain {
	__u8 last;
	__u8 known;			/* the bits of that; none once the chain is broken */
};

static struct chain chain_at(const struct seam *seam, const struct stamp *stamp)
{
	return (struct chain){
		stamp->ctc >> seam->mtc_period, stamp->has_ctc ? 0xffff >> seam->mtc_period : 0
	};
}

/* Returns by how many periods @mtc is later; 0 if it breaks the chain, or that was broken. */
static unsigned int add_link(struct chain *chain, __u8 mtc)
{
	unsigned int step = (mtc - chain->last) & chain->known;

	step = step <= DROPS_MAX + 1 ? step : 0;
	*chain = (struct chain){ mtc, step ? 0xff : 0 };
	return step;
}

static bool leads_to(const struct seam *seam, struct chain chain, const struct stamp *stamp)
{
	struct chain next = chain_at(seam, stamp);

	return chain.known && next.known &&
	       ((next.last - chain.last) & chain.known & next.known) <= DROPS_MAX + 1;
}

/* Returns 1 if the packets after a PSB show that they do not lead to the next. */
static int is_broken(const struct seam *seam, size_t index)
{
	struct chain chain = {};
	enum perfbuf_pt_kind kind;
	struct stamp stamp;
	struct span span;
	int ret = read_span(seam, index, distance_after(seam, index), &span);

	for (size_t at = 0, step; !ret && at < span.size; at += step) {
		const __u8 *packet = span.bytes + at;

		step = perfbuf_pt_packet(packet, span.size - at, &kind);
		if (!step)
			ret = 1;
		else if (*packet == PACKET_MTC)
			ret = chain.known && !add_link(&chain, packet[1]);
		else if (is_extended(packet, EXTENDED_OVF))
			chain.known = 0;
		else if (*packet == PACKET_TSC && perfbuf__pt_stamp(&stamp, packet, span.size - at))
			chain = chain_at(seam, &stamp);
	}
	free(span.bytes);
	return ret ?: chain.known && !leads_to(seam, chain, &psb_at(seam, index + 1)->stamp);
}

/*
 * If the TSC has jumped, it is out of step with the crystal twice around the ring: there and
 * at the seam. It may fall at either, so the packets have to tell. Returns 0 or an error.
 */
static int find_newest(struct seam *seam, size_t *newest)
{
	size_t nr_jumps = 0, jumps[2];
	int broken[2];

	*newest = find_fall(seam);
	for (size_t i = 0; i < seam->nr_psbs; i++)
		if (jumps_after(seam, i))
			jumps[nr_jumps++ % 2] = i;

	/* The two clocks do not have the rates that the descriptor gives. */
	if (nr_jumps > 2 && nr_jumps > seam->nr_psbs / 2)
		seam->tsc_ticks = 0;
	if (nr_jumps != 2 || !jumps_after(seam, *newest))
		return 0;

	for (size_t i = 0; i < 2; i++) {
		broken[i] = is_broken(seam, jumps[i]);
		if (broken[i] < 0)
			return broken[i];
	}
	if (broken[0] != broken[1])
		*newest = jumps[broken[1]];
	seam->aux->unstable = broken[0] == broken[1];
	return 0;
}

struct proof {
	const struct seam *seam;
	struct stamp newest;		/* the last that is known to be of the new lap */
	struct stamp oldest;
	struct chain chain;
	bool in_guest;
	size_t proven, passed;
	size_t by_tsc;			/* @proven, if no MTC is believed */
	bool garbled;			/* at @passed */
};

static bool is_newer(const struct proof *proof, const struct stamp *stamp)
{
	__u64 since = tsc_step(&proof->newest, stamp);

	/* After a jump back, the older lap has the later times. */
	return since <= TSC_STEP_MAX && (tsc_step(&proof->newest, &proof->oldest) <= 0 ||
					 since < (__u64)llabs(tsc_step(stamp, &proof->oldest)));
}

/*
 * By chance the old lap's MTCs can continue the new one's, and the chain is then never broken.
 * So it is not believed if it leads up to the old lap's TMA, or to where the clocks were off.
 */
static void doubt_chain(struct proof *proof)
{
	if (proof->chain.known)
		proof->proven = proof->by_tsc;
	proof->chain.known = 0;
}

/* A TSC outside a PSB+, which ends at @end. Returns false if the seam has been passed. */
static bool take_tsc(struct proof *proof, const struct stamp *stamp, size_t end)
{
	bool is_ours = !proof->in_guest && !proof->newest.guest;

	if (is_ours && !is_newer(proof, stamp)) {
		/* With no TMA, it is more likely the middle of another packet. */
		if (stamp->has_ctc)
			doubt_chain(proof);
		return false;
	}
	if (is_ours && !has_jumped(proof->seam, &proof->newest, stamp)) {
		proof->newest = *stamp;
		proof->chain = chain_at(proof->seam, stamp);
		proof->by_tsc = end;
		proof->proven = end;
	} else if (!leads_to(proof->seam, proof->chain, stamp)) {
		doubt_chain(proof);
	}
	return true;
}

static void prove(struct proof *proof, const struct span *span)
{
	enum perfbuf_pt_kind kind;
	struct stamp stamp;
	size_t at, step;

	proof->chain = chain_at(proof->seam, &proof->newest);
	proof->in_guest = proof->newest.guest;
	proof->by_tsc = MIN(proof->newest.size, span->size);
	proof->proven = proof->by_tsc;

	for (at = proof->proven;
	     (step = perfbuf_pt_packet(span->bytes + at, span->size - at, &kind)); at += step) {
		const __u8 *packet = span->bytes + at;

		if (*packet == PACKET_MTC) {
			/* One after a drop only takes up the chain again. */
			if (add_link(&proof->chain, packet[1]) == 1)
				proof->proven = at + step;
		} else if (is_extended(packet, EXTENDED_PIP)) {
			proof->in_guest = is_non_root(packet);
		} else if (is_extended(packet, EXTENDED_TMA)) {
			/* It is the older lap's, and its TSC has been overwritten. */
			proof->chain.known = 0;
		} else if (*packet == PACKET_TSC) {
			perfbuf__pt_stamp(&stamp, packet, span->size - at);
			if (!take_tsc(proof, &stamp, at + stamp.size))
				break;
			step = stamp.size;
		} else if (is_extended(packet, EXTENDED_PSB) &&
			   perfbuf__pt_stamp(&stamp, packet, span->size - at)) {
			proof->in_guest = stamp.guest;
			if (!leads_to(proof->seam, proof->chain, &stamp))
				proof->chain.known = 0;
			step = stamp.size;
		}
	}
	proof->passed = at;
	proof->garbled = !step && at < span->size;
	if (at == span->size && leads_to(proof->seam, proof->chain, &proof->oldest))
		doubt_chain(proof);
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
	bool overwrites = !(aux->buffer->flags & PERF_BUFFER_KEEP_OLDEST);
	__u64 ring_size = aux->buffer->aux_size, distance;
	const struct psb *newest, *oldest;
	struct span span;
	size_t index;
	int err;

	aux->wrapped = overwrites && ring_size - seam->used < UNUSED_MIN;
	aux->size = aux->wrapped ? 0 : seam->used;
	if (!seam->nr_psbs)
		return 0;

	keep_one_clock(seam);
	err = find_newest(seam, &index);
	if (err)
		return err;

	/* The zeros are only a page that was lost; or with a jump, the ring has not wrapped. */
	if (overwrites && !jumps_after(seam, index))
		aux->wrapped |= index + 1 < seam->nr_psbs;
	if (!aux->wrapped) {
		index = seam->nr_psbs - 1;
		aux->unstable = false;
	}
	newest = psb_at(seam, index);
	oldest = psb_at(seam, index + 1);
	distance = aux->wrapped ? distance_after(seam, index) :
				  MIN(seam->used + PSB_SIZE, ring_size) - newest->offset;

	err = read_span(seam, index, distance, &span);
	if (!err && aux->wrapped) {
		struct proof proof = { seam, newest->stamp, oldest->stamp };

		prove(&proof, &span);
		aux->start = oldest->offset;
		aux->size = ring_size - distance + proof.proven;
		aux->doubtful = proof.passed - proof.proven;
		aux->garbled = proof.garbled;
	} else if (!err) {
		aux->size = newest->offset +
			    whole_packets(span.bytes, seam->used - newest->offset, span.size);
	}
	free(span.bytes);
	return err;
}

int perfbuf__pt_find_seam(struct perfbuf_aux *aux)
{
	const struct perfbuf_buffer *buffer = aux->buffer;
	struct seam seam = {
		.aux = aux,
		.tsc_ticks = buffer->pmu_info[PERF_DESC_PT_TSC_CTC_N] & 0xffff,
		.ctc_ticks = buffer->pmu_info[PERF_DESC_PT_TSC_CTC_D] & 0xff,
	};
	int err;

	for (size_t i = 0; i < buffer->nr_events; i++)
		if (buffer->events[i]->aux)
			seam.mtc_period = MTC_PERIOD(buffer->events[i]->attr.config);

	err = survey(&seam) ?: place(&seam);
	free(seam.psbs);
	return err;
}
