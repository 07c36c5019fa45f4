// SPDX-License-Identifier: GPL-2.0
/* The little of Intel PT that saving needs: where decoding can start, and what to tell perf. */
#include <endian.h>

#include "intel_pt.h"

#define PSB_SIZE	(sizeof(PERFBUF_PT_PSB) - 1)
#define PACKET_TSC	0x19
#define TSC_BITS	56

/* In attr.config */
#define CONFIG_CYC	BIT_ULL(1)
#define CONFIG_MTC	BIT_ULL(9)
#define CONFIG_TSC	BIT_ULL(10)
#define CONFIG_NORETCOMP BIT_ULL(11)
#define CONFIG_MTC_FREQ	(0xfULL << 14)

#define CAP_EVENT_TRACE	BIT_ULL(7)

static bool has_cycles(const struct perf_desc_clock *clock)
{
	return (clock->flags & PERF_DESC_CLOCK_HAS_CYCLES) && clock->time_mult &&
	       clock->time_shift < 64;
}

/* Otherwise perf decodes it with no regard to time. */
bool pt_is_timed(const struct perfbuf_log *log, const struct perfbuf_buffer *buffer)
{
	bool timed = has_cycles(&buffer->clock);

	for (size_t i = 0; i < log->nr_buffers; i++) {
		for (size_t j = 0; j < log->buffers[i]->nr_events; j++) {
			const struct perfbuf_event *event = log->buffers[i]->events[j];

			timed &= (event->attr.sample_type & PERF_SAMPLE_TIME) &&
				 (!event->aux || (event->attr.config & CONFIG_TSC));
		}
	}
	return timed;
}

static __u64 cycles_to_time(const struct perf_desc_clock *clock, __u64 cycles)
{
	__u64 low = cycles & (BIT_ULL(clock->time_shift) - 1);

	return clock->time_zero + (cycles >> clock->time_shift) * clock->time_mult +
	       (low * clock->time_mult >> clock->time_shift);
}

/* perf dates a whole trace by the last rate of the TSC. A record's @time, dated likewise. */
__u64 pt_redate(const struct perf_desc_clock *clock, __u64 time)
{
	__u64 since = time - clock->old_zero, mult = clock->old_mult;

	if (!time || time >= clock->old_until || !has_cycles(clock) || !mult ||
	    clock->old_shift > 32)
		return time;
	time = cycles_to_time(clock, (since / mult << clock->old_shift) +
				     (since % mult << clock->old_shift) / mult);
	return (__s64)time > 0 ? time : 1;
}

static __u64 time_of(const struct perf_desc_clock *clock, const __u8 *packet)
{
	__u64 tsc;

	/* The packet lacks the top byte; take the value nearest to the reference. */
	memcpy(&tsc, packet, sizeof(tsc));
	tsc = (le64toh(tsc) >> 8) - clock->ref_cycles;
	tsc = clock->ref_cycles + ((__s64)(tsc << (64 - TSC_BITS)) >> (64 - TSC_BITS));
	return cycles_to_time(clock, tsc);
}

static void read_trace(struct perfbuf_aux *aux, void *to, __u64 offset, size_t size)
{
	if (perfbuf_aux_read(aux, to, offset, size))
		die("%s: %s", aux->buffer->name, perfbuf_error());
}

static __u64 psb_time(struct perfbuf_aux *aux, __u64 offset)
{
	enum perfbuf_pt_kind kind = PERFBUF_PT_OTHER;
	__u8 bytes[256];
	size_t step = 1, size = MIN(sizeof(bytes), aux->size - offset);

	if (!has_cycles(&aux->buffer->clock))
		return 0;
	read_trace(aux, bytes, offset, size);
	for (size_t at = PSB_SIZE; step && kind == PERFBUF_PT_OTHER && at + 8 <= size; at += step) {
		if (bytes[at] == PACKET_TSC)
			return time_of(&aux->buffer->clock, bytes + at);
		step = perfbuf_pt_packet(bytes + at, size - at, &kind);
	}
	return 0;
}

bool pt_find_psb(struct perfbuf_aux *aux, __u64 *offset, __u64 *time)
{
	char block[8192];

	for (__u64 at = *offset; at + PSB_SIZE <= aux->size; at += sizeof(block) - PSB_SIZE) {
		size_t size = MIN(sizeof(block), aux->size - at);
		const char *psb;

		read_trace(aux, block, at, size);
		psb = memmem(block, size, PERFBUF_PT_PSB, PSB_SIZE);
		if (psb) {
			*offset = at + (psb - block);
			*time = psb_time(aux, *offset);
			return true;
		}
	}
	return false;
}

static const char *filter_of(const struct perfbuf_buffer *buffer)
{
	for (size_t i = 0; i < buffer->nr_events; i++)
		if (buffer->events[i]->aux && buffer->events[i]->filter)
			return buffer->events[i]->filter;
	return "";
}

void pt_write_info(const struct perfbuf_buffer *buffer, enum pt_switches switches)
{
	const struct perf_desc_clock *clock = &buffer->clock;
	const char *filter = filter_of(buffer);
	size_t length = strlen(filter), room = length ? roundup(length + 1, 8) : 0;
	const struct {
		__u32 type, reserved;
		__u64 pmu_type, time_shift, time_mult, time_zero, has_time_zero;
		__u64 tsc_bit, noretcomp_bit, switches, snapshot, per_cpu;
		__u64 mtc_bit, mtc_freq_bits, tsc_ctc_n, tsc_ctc_d, cyc_bit;
		__u64 max_nonturbo_ratio, filter_length;
	} info = {
		.type = PERF_DESC_PMU_INTEL_PT,
		.pmu_type = buffer->pmu_type,
		.time_shift = clock->time_shift % 64,
		.time_mult = clock->time_mult,
		.time_zero = clock->time_zero,
		.has_time_zero = has_cycles(clock),
		.tsc_bit = CONFIG_TSC,
		.noretcomp_bit = CONFIG_NORETCOMP,
		.switches = switches,
		.snapshot = true,
		.per_cpu = buffer->desc.cpu >= 0,
		.mtc_bit = CONFIG_MTC,
		.mtc_freq_bits = CONFIG_MTC_FREQ,
		.tsc_ctc_n = buffer->pmu_info[PERF_DESC_PT_TSC_CTC_N],
		.tsc_ctc_d = buffer->pmu_info[PERF_DESC_PT_TSC_CTC_D],
		.cyc_bit = CONFIG_CYC,
		.max_nonturbo_ratio = buffer->pmu_info[PERF_DESC_PT_MAX_NONTURBO_RATIO],
		.filter_length = room,
	};
	__u64 event_trace = !!(buffer->pmu_info[PERF_DESC_PT_CAPS_0] & CAP_EVENT_TRACE);
	size_t size;
	char *body;

	/* perf wants the last byte of the length to be a NUL, and skips a word beyond it. */
	room += length ? 8 : 0;
	size = sizeof(info) + room + sizeof(event_trace);
	body = must(calloc(1, size));
	memcpy(body, &info, sizeof(info));
	memcpy(body + sizeof(info), filter, length);
	memcpy(body + sizeof(info) + room, &event_trace, sizeof(event_trace));
	perf_data_make(PERF_TOOL_AUXTRACE_INFO, 0, NULL, body, size, NULL);
	free(body);

	if (!info.has_time_zero && info.per_cpu)
		pr_warn("the clock has no known relation to the TSC, so perf cannot tell tasks apart");
}
