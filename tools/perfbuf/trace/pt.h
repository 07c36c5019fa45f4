/* SPDX-License-Identifier: GPL-2.0 */
/* The packets of Intel PT, and their time. */
#ifndef PERFBUF_TRACE_PT_H
#define PERFBUF_TRACE_PT_H

#include <intel-pt.h>

#include "trace/trace.h"

#define PT_PSB_SIZE		(sizeof(PERFBUF_PT_PSB) - 1)
#define PSB_PLUS_MAX		256
#define PT_SPAN_MAX		BIT_ULL(20)	/* from one PSB to the next */

/* In attr.config */
#define PT_CONFIG_CYC		BIT_ULL(1)
#define PT_CONFIG_MTC		BIT_ULL(9)
#define PT_CONFIG_TSC		BIT_ULL(10)
#define PT_CONFIG_NORETCOMP	BIT_ULL(11)
#define PT_CONFIG_MTC_SHIFT	14
#define PT_CONFIG_MTC_FREQ	(0xfULL << PT_CONFIG_MTC_SHIFT)

/* For libipt: the CPU that made the trace, its errata and its clocks */
struct pt_config pt_config_for(const struct perfbuf_buffer *buffer, const __u8 *bytes, size_t size);

bool pt_clock_has_cycles(const struct perf_desc_clock *clock);
/* The time of the records at a TSC from the trace, or 0 if that is not known. */
__u64 pt_time_at(const struct perf_desc_clock *clock, __u64 tsc);
/* perf dates a whole trace by the last rate of the TSC. A record's @time, dated likewise. */
__u64 pt_redate(const struct perf_desc_clock *clock, __u64 time);

/* The first PSB from *@offset on. Its @time is 0 if it has none. */
bool pt_find_psb(struct trace *trace, __u64 *offset, __u64 *time);
size_t pt_list_psbs(struct trace *trace, __u64 from, __u64 to, __u64 **psbs);

/* Packets, one after another, up to the first that is bad or not whole */
struct pt_packets {
	struct pt_packet_decoder *decoder;
	struct pt_packet packet;
	size_t start, end;		/* of that one */
};

struct pt_packets pt_packets_open(const __u8 *bytes, size_t size);
bool pt_packets_next(struct pt_packets *packets);
/* For __free(pt_packets) */
void cleanup_pt_packets(struct pt_packets *packets);
/* Whether the CPU made it for a branch */
bool pt_is_branch_packet(const struct pt_packet *packet);

/* The address that those after @packet are relative to, if it was @last before */
__u64 pt_last_ip(const struct pt_packet *packet, __u64 last);

/* In a MODE.Exec packet */
#define PT_MODE_64	1
#define PT_MODE_32	2

/* A TIP packet: a decoder that has lost its way can go on from there. */
struct tip {
	size_t end;			/* the offset after it */
	__u64 ip;			/* where the CPU went on: 0 if out of the trace */
	bool relative;			/* to the last one, which may be of the other lap */
	__u8 mode;
};

/* Of the packets that follow one another from the PSB at @bytes */
size_t pt_list_tips(const __u8 *bytes, size_t size, struct tip **tips);

/* libipt starts only at a PSB. Make one up, at @lead, from which it goes on as after @tip. */
#define PT_LEAD_SIZE	(PT_PSB_SIZE + 13)
void pt_make_lead(__u8 *lead, const struct tip *tip);

#endif /* PERFBUF_TRACE_PT_H */
