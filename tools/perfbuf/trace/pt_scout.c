// SPDX-License-Identifier: GPL-2.0
#include "trace/pt_scout.h"

#define MTC_BITS	8
#define TMA_BITS	16

static __u64 cycles_of(const struct pt_config *config, __u64 ticks)
{
	return config->cpuid_0x15_eax ? ticks * config->cpuid_0x15_ebx / config->cpuid_0x15_eax : 0;
}

static void take_mtc(struct pt_reading *reading, const struct pt_config *config, __u8 mtc)
{
	__u32 ctc = mtc << config->mtc_freq, bits = MTC_BITS + config->mtc_freq;

	reading->ticks += (ctc - reading->ctc) % BIT_ULL(MIN(bits, reading->ctc_bits));
	reading->ctc = ctc;
	reading->ctc_bits = bits;
	reading->tsc = reading->base + cycles_of(config, reading->ticks);
}

/* Returns whether @packet tells the time. A CYC does not: it counts on from any time there was. */
static bool take_packet(struct pt_reading *reading, const struct pt_config *config,
			const struct pt_packet *packet)
{
	switch (packet->type) {
	case ppt_psb:
	case ppt_psbend:
		reading->in_psb = packet->type == ppt_psb;
		return false;
	case ppt_tsc:
		reading->tsc = packet->payload.tsc.tsc;
		reading->ctc_bits = 0;
		return true;
	case ppt_tma:
		reading->base = reading->tsc - packet->payload.tma.fc;
		reading->ticks = 0;
		reading->ctc = packet->payload.tma.ctc;
		reading->ctc_bits = reading->tsc && cycles_of(config, UINT32_MAX) ? TMA_BITS : 0;
		return false;
	case ppt_mtc:
		if (reading->ctc_bits)
			take_mtc(reading, config, packet->payload.mtc.ctc);
		return reading->ctc_bits;
	default:
		return false;
	}
}

/* Up to the first timing packet that ends after @offset. It has to be in the window. */
static bool read_past(const struct pt_scout *scout, struct pt_reading *reading, size_t offset)
{
	size_t from = reading->offset;

	struct pt_packets packets __free(pt_packets) =
		pt_packets_open(scout->window->bytes + from, scout->window->end - from);

	while (reading->timing_end <= offset && pt_packets_next(&packets)) {
		reading->offset = from + packets.end;
		if (take_packet(reading, scout->config, &packets.packet)) {
			reading->timing_end = reading->offset;
			reading->by_mtc = packets.packet.type == ppt_mtc;
		}
	}
	return reading->timing_end > offset;
}

/* What came before the last PSB is of no use, and what is behind the window is gone. */
static void skip_towards(struct pt_scout *scout, size_t offset)
{
	const __u8 *bytes = scout->window->bytes, *psb;
	size_t from = scout->reading.offset;

	if (from < scout->window->start) {
		from = scout->window->start;
		scout->reading = (struct pt_reading){ .offset = offset };
	}
	while (from < offset &&
	       (psb = memmem(bytes + from, offset - from, PERFBUF_PT_PSB, PT_PSB_SIZE))) {
		scout->reading = (struct pt_reading){ .offset = psb - bytes };
		from = psb - bytes + PT_PSB_SIZE;
	}
}

__u64 pt_scout_next_tsc(struct pt_scout *scout, size_t offset)
{
	struct pt_reading *reading = &scout->reading;

	if (reading->timing_end > offset)
		return reading->tsc;
	if (offset < scout->window->start)
		return 0;
	skip_towards(scout, offset);
	if (read_past(scout, reading, offset))
		return reading->tsc;

	/* The follower has got past a packet that the scout takes for a damaged one. */
	if (reading->offset < offset)
		*reading = (struct pt_reading){ .offset = offset };
	return read_past(scout, reading, offset) ? reading->tsc : 0;
}

const struct pt_jump *pt_scout_next_jump(struct pt_scout *scout)
{
	__u64 half_lap = cycles_of(scout->config, BIT_ULL(MTC_BITS - 1 + scout->config->mtc_freq));
	struct pt_reading ahead = scout->reading;
	struct pt_jump *jump = &scout->jump;

	if (ahead.timing_end <= scout->jump_end)
		return jump;
	*jump = (struct pt_jump){};
	while (ahead.by_mtc) {
		jump->from = ahead.tsc + half_lap;
		if (!read_past(scout, &ahead, ahead.timing_end))
			break;
	}
	scout->jump_end = ahead.offset;
	jump->to = ahead.by_mtc ? 0 : ahead.tsc;
	jump->may_be_sleep = !ahead.in_psb;
	if (jump->to && jump->to <= jump->from)
		jump->from = 0;
	return jump;
}
