// SPDX-License-Identifier: GPL-2.0
/*
 * perf pairs each switch in a trace with the record of a switch out. If an overflow swallows a
 * switch, only the next record of a switch in gets it back in step.
 *
 * But if a task's whole turn falls between two timing packets, perf has come to the switch that
 * ends it when it reads that the task was switched in. It then waits for ever, and decodes no
 * more. So each such record is held back until the turn has proved long enough.
 */
#include <limits.h>

#include "export/perf_switches.h"
#include "source/scan.h"
#include "trace/pt.h"
#include "trace/tasks.h"

/* The CPU may drop a timing packet. */
#define PERIODS_LEAST	3

struct switch_in {
	struct origin origin;		/* its event is NULL if none is held */
	struct task_pair previous;
	__u16 misc;
};

/* In nanoseconds */
static double shortest_turn(const struct perfbuf_buffer *buffer)
{
	const struct perf_desc_clock *clock = &buffer->clock;
	__u64 config = aux_event(buffer)->attr.config;
	double cycles = buffer->pmu_info[PERF_DESC_PT_TSC_CTC_N];
	double ticks = buffer->pmu_info[PERF_DESC_PT_TSC_CTC_D];

	if (!(config & PT_CONFIG_MTC) || !cycles || !ticks || !pt_clock_has_cycles(clock))
		return ULLONG_MAX;
	cycles *= BIT_ULL((config & PT_CONFIG_MTC_FREQ) >> PT_CONFIG_MTC_SHIFT) / ticks;
	return PERIODS_LEAST * cycles * clock->time_mult / BIT_ULL(clock->time_shift);
}

static void write_held(struct perf_data *data, const struct switch_in *in)
{
	if (in->origin.event)
		perf_data_make(data, PERF_RECORD_SWITCH_CPU_WIDE, in->misc, &in->origin,
			       &in->previous, sizeof(in->previous), NULL);
}

bool switches_in_take(struct switches_in *all, struct perf_data *data,
		      const struct perfbuf_item *item)
{
	const struct task_pair *other =
		record_body(item, PERF_RECORD_SWITCH_CPU_WIDE, sizeof(*other));
	const struct perfbuf_buffer *buffer = item->buffer;
	size_t cpu = buffer->desc.cpu;
	struct switch_in *in;

	if (!other || cpu > USHRT_MAX || !is_pt(buffer) || !aux_event(buffer) ||
	    aux_event(buffer)->attr.exclude_kernel)
		return false;
	while (all->nr <= cpu)
		append(all->by_cpu, all->nr);
	in = &all->by_cpu[cpu];
	if (item->time - in->origin.time >= shortest_turn(buffer))
		write_held(data, in);
	in->origin.event = NULL;
	if (item->record->misc & PERF_RECORD_MISC_SWITCH_OUT)
		return false;

	*in = (struct switch_in){
		{ item->event, item->time, item->cpu, item->pid, item->tid }, *other,
		item->record->misc
	};
	return true;
}

void switches_in_end(struct switches_in *all, struct perf_data *data)
{
	for (size_t i = 0; i < all->nr; i++)
		write_held(data, &all->by_cpu[i]);
	free(all->by_cpu);
}
