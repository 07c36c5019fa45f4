// SPDX-License-Identifier: GPL-2.0
#include "story/note.h"

/* As "function+0x1c/0x40 [module]". A module's name may be followed by its build id. */
static void name_frame(struct frame *frame, const char *name, size_t length)
{
	const char *plus = memchr(name, '+', length), *bracket = memchr(name, '[', length);

	if (!plus)
		return;
	frame->function = intern("%.*s", (int)(plus - name), name);
	frame->offset = strtoull(plus + 1, NULL, 16);
	if (bracket)
		frame->module = intern("%.*s", (int)strcspn(bracket + 1, " ]"), bracket + 1);
}

bool note_read(struct note *note, const struct perfbuf_item *item)
{
	struct perfbuf_fault fault;
	const char *name;

	if (!perfbuf_item_fault(item, &fault))
		return false;

	*note = (struct note){
		fault.fault, fault.flags, item->time, item->realtime,
		xcalloc(fault.nr_frames, sizeof(*note->frames)), fault.nr_frames
	};
	name = fault.names;
	for (size_t i = 0; i < fault.nr_frames; i++) {
		const char *end = strstr(name, PERF_FAULT_NAME_SEPARATOR);

		note->frames[i].address = fault.frames[i];
		name_frame(&note->frames[i], name, end ? (size_t)(end - name) : strlen(name));
		name = end ? end + strlen(PERF_FAULT_NAME_SEPARATOR) : "";
	}
	return true;
}

struct note note_of_freeze(const struct perfbuf_buffer *buffer)
{
	return (struct note){
		.fault = buffer->freeze.fault, .flags = PERF_FAULT_FROZE,
		.time = buffer->freeze.time,
		.realtime = perfbuf_buffer_realtime(buffer, buffer->freeze.time),
	};
}

static bool is_one_of(const struct frame *frame, const char * const *functions)
{
	for (; frame->function && *functions; functions++)
		if (!strncmp(frame->function, *functions, strlen(*functions)) &&
		    strchr(".", frame->function[strlen(*functions)]))
			return true;
	return false;
}

static bool reports_faults(const struct frame *frame)
{
	static const char * const reporters[] = {
		"vpanic", "panic", "nmi_panic", "__warn_printk", "warn_slowpath_fmt", "oops_enter",
		"oops_begin", NULL
	};

	return is_one_of(frame, reporters);
}

/*
 * A CPU that spins with interrupts on still takes its tick, and may be caught in it. That is
 * not what holds the CPU up, unless it waits for a lock or runs the work of somebody else.
 */
static size_t frames_of_passing_tick(const struct note *note)
{
	static const char * const tick[] = { "asm_sysvec_apic_timer_interrupt", NULL };
	static const char * const hrtimers[] = { "__hrtimer_run_queues", NULL };
	static const char * const routine_hrtimers[] = {
		"tick_nohz_handler", "watchdog_timer_fn", "perf_swevent_hrtimer", NULL
	};
	static const char * const may_be_stuck[] = {
		"native_queued_spin_lock_slowpath", "__pv_queued_spin_lock_slowpath",
		"call_timer_fn", "rcu_do_batch", "net_rx_action", "net_tx_action",
		"tasklet_action_common", "bh_worker", "blk_done_softirq", "irq_poll_softirq", NULL
	};

	if (note->fault.kind != PERF_FAULT_SOFT_LOCKUP && note->fault.kind != PERF_FAULT_RCU_STALL)
		return 0;

	for (size_t i = 0; i + 1 < note->nr_frames; i++) {
		const struct frame *frame = &note->frames[i];

		if (is_one_of(frame, tick))
			return i + 1;
		if (is_one_of(frame, may_be_stuck) ||
		    (is_one_of(frame + 1, hrtimers) && !is_one_of(frame, routine_hrtimers)))
			break;
	}
	return 0;
}

const struct frame *note_culprit(const struct note *note)
{
	for (size_t i = frames_of_passing_tick(note); i < note->nr_frames; i++)
		if (!reports_faults(&note->frames[i]))
			return &note->frames[i];
	return NULL;
}
