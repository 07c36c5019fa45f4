// SPDX-License-Identifier: GPL-2.0
#include "trace/pt.h"

#define TSC_BITS	56

struct pt_config pt_config_for(const struct perfbuf_buffer *buffer, const __u8 *bytes, size_t size)
{
	const struct perfbuf_event *event = aux_event(buffer);
	__u32 signature = buffer->pmu_info[PERF_DESC_PT_SIGNATURE], family = signature >> 8 & 0xf;
	struct pt_config config = {
		.size = sizeof(config),
		.begin = (__u8 *)bytes,
		.end = (__u8 *)bytes + size,
		.cpu.vendor = pcv_intel,
		.cpu.family = family + (family == 0xf ? signature >> 20 & 0xff : 0),
		.cpu.model = (signature >> 4 & 0xf) | (signature >> 12 & 0xf0),
		.cpu.stepping = signature & 0xf,
		.cpuid_0x15_eax = buffer->pmu_info[PERF_DESC_PT_TSC_CTC_D],
		.cpuid_0x15_ebx = buffer->pmu_info[PERF_DESC_PT_TSC_CTC_N],
		.nom_freq = buffer->pmu_info[PERF_DESC_PT_MAX_NONTURBO_RATIO],
	};

	if (event)
		config.mtc_freq = (event->attr.config & PT_CONFIG_MTC_FREQ) >> PT_CONFIG_MTC_SHIFT;
	/* A CPU that libipt does not know gets none. */
	pt_cpu_errata(&config.errata, &config.cpu);
	return config;
}

bool pt_clock_has_cycles(const struct perf_desc_clock *clock)
{
	return (clock->flags & PERF_DESC_CLOCK_HAS_CYCLES) && clock->time_mult &&
	       clock->time_shift < 64;
}

static __u64 scale(__u64 cycles, __u32 mult, __u32 shift)
{
	return (cycles >> shift) * mult + ((cycles & (BIT_ULL(shift) - 1)) * mult >> shift);
}

/* The kernel refines the rate of the TSC shortly after boot. */
static bool has_old_rate(const struct perf_desc_clock *clock)
{
	return clock->old_mult && clock->old_shift <= 32;
}

__u64 pt_time_at(const struct perf_desc_clock *clock, __u64 tsc)
{
	__u64 time;

	if (!pt_clock_has_cycles(clock))
		return 0;
	/* The trace lacks the top byte; take the value nearest to the reference. */
	tsc -= clock->ref_cycles;
	tsc = clock->ref_cycles + ((__s64)(tsc << (64 - TSC_BITS)) >> (64 - TSC_BITS));
	if (has_old_rate(clock)) {
		time = clock->old_zero + scale(tsc, clock->old_mult, clock->old_shift);
		if (time < clock->old_until)
			return time;
	}
	return clock->time_zero + scale(tsc, clock->time_mult, clock->time_shift);
}

__u64 pt_redate(const struct perf_desc_clock *clock, __u64 time)
{
	__u64 since = time - clock->old_zero, mult = clock->old_mult, cycles;

	if (!time || time >= clock->old_until || !pt_clock_has_cycles(clock) ||
	    !has_old_rate(clock))
		return time;
	cycles = (since / mult << clock->old_shift) + (since % mult << clock->old_shift) / mult;
	time = clock->time_zero + scale(cycles, clock->time_mult, clock->time_shift);
	return (__s64)time > 0 ? time : 1;
}

struct pt_packets pt_packets_open(const __u8 *bytes, size_t size)
{
	struct pt_config config = {
		.size = sizeof(config), .begin = (__u8 *)bytes, .end = (__u8 *)bytes + size
	};
	struct pt_packets packets = { .decoder = must(pt_pkt_alloc_decoder(&config)) };

	pt_pkt_sync_set(packets.decoder, 0);
	return packets;
}

bool pt_packets_next(struct pt_packets *packets)
{
	int size = pt_pkt_next(packets->decoder, &packets->packet, sizeof(packets->packet));

	if (size <= 0)
		return false;
	packets->start = packets->end;
	packets->end += size;
	return true;
}

void cleanup_pt_packets(struct pt_packets *packets)
{
	pt_pkt_free_decoder(packets->decoder);
}

static bool is_tip(const struct pt_packet *packet)
{
	return packet->type == ppt_tip || packet->type == ppt_tip_pge ||
	       packet->type == ppt_tip_pgd;
}

bool pt_is_branch_packet(const struct pt_packet *packet)
{
	return packet->type == ppt_tnt_8 || packet->type == ppt_tnt_64 || is_tip(packet);
}

static __u64 psb_time(struct trace *trace, __u64 offset)
{
	size_t size = MIN(PSB_PLUS_MAX, trace->aux->size - offset);

	__u8 *bytes __free(free) = trace_copy(trace, offset, size);
	struct pt_packets packets __free(pt_packets) = pt_packets_open(bytes, size);

	while (pt_packets_next(&packets) && !pt_is_branch_packet(&packets.packet))
		if (packets.packet.type == ppt_tsc)
			return pt_time_at(&trace->buffer->clock, packets.packet.payload.tsc.tsc);
	return 0;
}

bool pt_find_psb(struct trace *trace, __u64 *offset, __u64 *time)
{
	__u64 end = trace->aux->size;
	char block[8192];

	for (__u64 at = *offset; at + PT_PSB_SIZE <= end; at += sizeof(block) - PT_PSB_SIZE) {
		size_t size = MIN(sizeof(block), end - at);
		const char *psb;

		trace_read(trace, block, at, size);
		psb = memmem(block, size, PERFBUF_PT_PSB, PT_PSB_SIZE);
		if (psb) {
			*offset = at + (psb - block);
			*time = psb_time(trace, *offset);
			return true;
		}
	}
	return false;
}

size_t pt_list_psbs(struct trace *trace, __u64 from, __u64 to, __u64 **psbs)
{
	size_t nr = 0;
	__u64 time;

	for (; pt_find_psb(trace, &from, &time) && from < to; from += PT_PSB_SIZE)
		*append(*psbs, nr) = from;
	return nr;
}

/* A packet has only the low bits of an address, where the rest is as in the @last. */
static __u64 expand_ip(const struct pt_packet_ip *ip, __u64 last)
{
	switch (ip->ipc) {
	case pt_ipc_update_16:
		return (last & -BIT_ULL(16)) | ip->ip;
	case pt_ipc_update_32:
		return (last & -BIT_ULL(32)) | ip->ip;
	case pt_ipc_update_48:
		return (last & -BIT_ULL(48)) | ip->ip;
	case pt_ipc_sext_48:
		return (__s64)(ip->ip << 16) >> 16;
	case pt_ipc_full:
		return ip->ip;
	default:
		return last;
	}
}

__u64 pt_last_ip(const struct pt_packet *packet, __u64 last)
{
	if (packet->type == ppt_psb || packet->type == ppt_ovf)
		return 0;
	return packet->type == ppt_fup || is_tip(packet) ? expand_ip(&packet->payload.ip, last) :
							   last;
}

size_t pt_list_tips(const __u8 *bytes, size_t size, struct tip **tips)
{
	struct pt_packets packets __free(pt_packets) = pt_packets_open(bytes, size);
	const struct pt_packet *packet = &packets.packet;
	const struct pt_packet_mode *mode = &packet->payload.mode;
	const struct pt_packet_ip *ip = &packet->payload.ip;
	struct tip tip = { .mode = PT_MODE_64 };
	__u64 last = 0;
	size_t nr = 0;

	while (pt_packets_next(&packets)) {
		last = pt_last_ip(packet, last);
		if (packet->type == ppt_mode && mode->leaf == pt_mol_exec)
			tip.mode = mode->bits.exec.csl * PT_MODE_64 |
				   mode->bits.exec.csd * PT_MODE_32;
		if (!is_tip(packet))
			continue;
		tip.end = packets.end;
		tip.ip = packet->type == ppt_tip_pgd || ip->ipc == pt_ipc_suppressed ? 0 : last;
		tip.relative = ip->ipc == pt_ipc_update_16;
		*append(*tips, nr) = tip;
	}
	return nr;
}

/* PSB, MODE.Exec, FUP and PSBEND */
void pt_make_lead(__u8 *lead, const struct tip *tip)
{
	__u64 ip = htole64(tip->ip);

	lead = mempcpy(lead, PERFBUF_PT_PSB, PT_PSB_SIZE);
	lead = mempcpy(lead, (__u8[]){ 0x99, tip->mode, 0xdd }, 3);
	lead = mempcpy(lead, &ip, sizeof(ip));
	memcpy(lead, "\x02\x23", 2);
}
