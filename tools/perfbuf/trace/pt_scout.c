// SPDX-License-Identifier: GPL-2.0
#include "trace/pt_scout.h"

static size_t no_code(void *context, void *to, __u64 address, size_t size)
{
	return 0;
}

void pt_scout_open(struct pt_scout *scout, const struct pt_config *config)
{
	*scout = (struct pt_scout){};
	pt_follow_open(&scout->ahead, config, no_code, NULL);
}

void pt_scout_close(struct pt_scout *scout)
{
	pt_follow_close(&scout->ahead);
}

/* A CYC packet is of no use here: it counts on from whatever time there was. */
static size_t find_timing_end(const struct pt_follower *follower, size_t from)
{
	struct pt_packets packets __free(pt_packets) =
		pt_packets_open(follower->bytes + from, follower->size - from);

	while (pt_packets_next(&packets))
		if (packets.packet.type == ppt_mtc || packets.packet.type == ppt_tsc)
			break;
	return from + packets.end;
}

/* libipt reads a timing packet early, and counts it with the packet that follows. */
static __u64 pass_timing(struct pt_scout *scout)
{
	struct pt_follower *ahead = &scout->ahead;
	struct pt_step step;
	size_t offset;
	__u64 tsc;

	do {
		offset = pt_follow_tell(ahead);
		tsc = ahead->tsc;
		if (pt_follow_step(ahead, &step) == -pte_eos)
			return 0;
	} while (offset < scout->timing_end || ahead->tsc == tsc);
	return ahead->tsc;
}

__u64 pt_scout_next_tsc(struct pt_scout *scout, const struct pt_follower *follower, size_t oldest)
{
	size_t offset = pt_follow_tell(follower);

	if (offset >= scout->timing_end) {
		scout->timing_end = find_timing_end(follower, offset);
		pt_follow_skip_to(&scout->ahead, MAX(pt_follow_last_psb(follower), oldest));
		scout->tsc = pass_timing(scout);
	}
	return scout->tsc;
}
