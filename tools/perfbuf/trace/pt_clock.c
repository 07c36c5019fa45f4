// SPDX-License-Identifier: GPL-2.0
#include "trace/pt_clock.h"

void pt_clock_open(struct pt_clock *clock, const struct pt_config *config)
{
	*clock = (struct pt_clock){ .decoder = must(pt_qry_alloc_decoder(config)) };
}

void pt_clock_close(struct pt_clock *clock)
{
	pt_qry_free_decoder(clock->decoder);
}

size_t pt_clock_tell(const struct pt_clock *clock)
{
	uint64_t offset = 0;

	pt_qry_get_offset(clock->decoder, &offset);
	return offset;
}

__u64 pt_clock_tsc(const struct pt_clock *clock)
{
	uint64_t tsc;

	return pt_qry_time(clock->decoder, &tsc, NULL, NULL) ? 0 : tsc;
}

bool pt_clock_has_ended(const struct pt_clock *clock)
{
	return clock->status >= 0 && (clock->status & pts_eos) && !clock->ahead;
}

static bool has_event(const struct pt_clock *clock)
{
	return clock->status >= 0 && (clock->status & pts_event_pending);
}

/* Returns whether the event is of this @type. */
static bool take_event(struct pt_clock *clock, enum pt_event_type type)
{
	struct pt_event event;

	clock->status = pt_qry_event(clock->decoder, &event, sizeof(event));
	return clock->status >= 0 && event.type == type;
}

void pt_clock_start(struct pt_clock *clock, size_t offset)
{
	uint64_t ip;

	clock->status = pt_qry_sync_set(clock->decoder, &ip, offset);
	clock->ahead = false;
}

static bool take_branch(struct pt_clock *clock)
{
	int taken = true;
	uint64_t ip;

	if (clock->status >= 0)
		clock->status = pt_qry_cond_branch(clock->decoder, &taken);
	if (clock->status == -pte_bad_query)
		clock->status = pt_qry_indirect_branch(clock->decoder, &ip);
	return taken;
}

bool pt_clock_pass_branch(struct pt_clock *clock)
{
	while (has_event(clock) && !clock->ahead)
		clock->ahead = take_event(clock, ptev_disabled);
	return clock->ahead || take_branch(clock);
}

void pt_clock_pass_event(struct pt_clock *clock, enum pt_event_type type)
{
	while (!clock->ahead && has_event(clock) && !take_event(clock, type))
		;
	clock->ahead = false;
}

bool pt_clock_skip_to(struct pt_clock *clock, size_t offset)
{
	while (clock->status >= 0 && pt_clock_tell(clock) < offset) {
		if (has_event(clock))
			take_event(clock, ptev_disabled);
		else
			take_branch(clock);
	}
	clock->ahead = false;
	return clock->status >= 0;
}
