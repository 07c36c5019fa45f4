// SPDX-License-Identifier: GPL-2.0
/*
 * To freeze a buffer is to set one bit, which every write tests. That works in any
 * context, and needs nothing of the CPU that writes: its events go on firing, and are
 * refused. So a machine with a CPU that is stuck can still be read.
 *
 * Whoever sets the bit owns struct perf_buffer_freeze until the buffer is rearmed.
 */
#include <linux/rculist.h>

#include "desc.h"
#include "freeze.h"
#include "object.h"
#include "state.h"

#define NOT_RECORDING \
	(PERF_BUFFER_STATE_FROZEN | PERF_BUFFER_STATE_STOPPED | PERF_BUFFER_STATE_ENDED)

static bool is_frozen(struct perf_held *held)
{
	return perf_buffer_state(held->rb) & PERF_BUFFER_STATE_FROZEN;
}

/* What takes locks: the gap in each descriptor, and waking the readers. Not for an NMI. */
void perf_freeze_announce(void)
{
	struct perf_held *held;

	guard(rcu)();
	hlist_for_each_entry_rcu(held, &perf_freezable_buffers, freezable) {
		if (!is_frozen(held))
			continue;
		perf_desc_set_state(held, 0, 0, true);
		wake_up_all(&held->wakeup.waitq);
	}
}

/* A fault names another user's task, and its text can have kernel addresses. */
static bool may_know(struct perf_held *held)
{
	/* No lock can be taken at a fault. */
	return (data_race(held->access.needs) & PERF_NEEDS_PRIVILEGE) == PERF_NEEDS_PRIVILEGE;
}

static bool freeze_buffer(struct perf_held *held, const struct perf_fault *fault, u32 bits)
{
	struct perf_buffer_freeze *freeze = perf_held_freeze(held);
	int state = atomic_read(perf_held_state(held));

	do {
		if (state & NOT_RECORDING)
			return false;
	} while (!atomic_try_cmpxchg(perf_held_state(held), &state, state | bits));

	WRITE_ONCE(freeze->time, held->sources.clock());
	WRITE_ONCE(freeze->fault.number, fault->number);
	WRITE_ONCE(freeze->fault.kind, fault->kind);
	freeze->fault.cpu = -1;
	freeze->fault.pid = -1;
	freeze->fault.tid = -1;
	return true;
}

/*
 * Freeze the buffers that have asked for it, and if the fault is @fatal, the users' others.
 * Only the kind and the number of @fault are needed yet. Hardware that writes an AUX ring
 * is for the caller to stop. Any context. Returns PERF_FROZE_* bits.
 */
unsigned int perf_freeze(const struct perf_fault *fault, bool fatal)
{
	bool crashed = fatal || fault->kind == PERF_FAULT_OOPS;
	u32 bits = PERF_BUFFER_STATE_FROZEN | (crashed ? PERF_BUFFER_STATE_CRASHED : 0);
	unsigned int frozen = 0;
	struct perf_held *held;

	guard(rcu)();
	hlist_for_each_entry_rcu(held, &perf_freezable_buffers, freezable) {
		if ((fatal || held->control->flags & PERF_BUFFER_FREEZES) &&
		    freeze_buffer(held, fault, bits))
			frozen |= PERF_FROZE_ANY | (rb_has_aux(held->rb) ? PERF_FROZE_AUX : 0) |
				  (may_know(held) ? PERF_FROZE_PRIVILEGED : 0);
	}
	return frozen;
}

/* Give the rest of @fault to the buffers that it has frozen. Any context. */
void perf_freeze_explain(const struct perf_fault *fault)
{
	struct perf_buffer_freeze *freeze;
	struct perf_held *held;

	guard(rcu)();
	hlist_for_each_entry_rcu(held, &perf_freezable_buffers, freezable) {
		freeze = perf_held_freeze(held);
		if (READ_ONCE(freeze->fault.number) == fault->number && may_know(held))
			data_race(freeze->fault = *fault); /* against a reader of the mapping */
	}
}

/* Let a frozen buffer record, and freeze, again. May sleep. */
void perf_buffer_rearm(struct perf_buffer *rb)
{
	struct perf_held *held = rb->held;

	guard(mutex)(&held->state_mutex);

	if (held->rescued || !is_frozen(held))
		return;

	/* Hardware that a freeze has stopped behind perf's back starts only with its event. */
	__perf_buffer_set_state(rb, 0, 0);
	memset(perf_held_freeze(held), 0, sizeof(struct perf_buffer_freeze));
	smp_wmb(); /* before the cmpxchg of the next freeze can succeed */
	__perf_buffer_set_state(rb, 0, PERF_BUFFER_STATE_FROZEN | PERF_BUFFER_STATE_CRASHED);
}
