// SPDX-License-Identifier: GPL-2.0
/*
 * Stopping and starting a held buffer: on request, for a snapshot, for CPU
 * hotplug and for suspend.
 *
 * Whoever changes the buffer's state then makes each event follow it. An event
 * on hold is disabled, and remembers whether its owner wants it enabled, so
 * that the two do not undo each other.
 */
#include <linux/cpuhotplug.h>
#include <linux/rculist.h>
#include <linux/syscore_ops.h>

#include "desc.h"
#include "object.h"
#include "state.h"

/*
 * The CPU-wide events of held buffers, under the CPU context's mutex. Hotplug
 * finds them here and not through their buffers, as it can neither wait for a
 * task's context nor drop the last reference on an event.
 */
static DEFINE_PER_CPU(struct hlist_head, perf_held_events);

void perf_event_track(struct perf_event *event)
{
	lockdep_assert_held(&event->ctx->mutex);

	if (!event->ctx->task)
		hlist_add_head(&event->held_entry, per_cpu_ptr(&perf_held_events, event->cpu));
}

void perf_event_untrack(struct perf_event *event)
{
	lockdep_assert_held(&event->ctx->mutex);

	hlist_del_init(&event->held_entry);
}

/*
 * Start with NULL, and go on until it returns NULL. The caller can sleep, as each
 * event is pinned. It holds state_mutex, unless it is ending the events itself: so
 * an event that is released under that mutex is freed at once.
 */
struct perf_event *perf_buffer_next_event(struct perf_buffer *rb, struct perf_event *prev)
{
	unsigned long index = prev ? prev->held_index + 1UL : 0;
	struct xarray *events = &rb->held->events;
	struct perf_event *next;

	xa_lock(events);
	next = xa_find(events, &index, ULONG_MAX, XA_PRESENT);
	/* An event leaves its buffer before its owner lets go of it. */
	if (next)
		atomic_long_inc(&next->refcount);
	xa_unlock(events);

	if (prev)
		perf_event_put(prev);
	return next;
}

static bool perf_event_any_enabled(struct perf_event *event)
{
	struct perf_event *child;

	guard(mutex)(&event->child_mutex);
	list_for_each_entry(child, &event->child_list, child_list) {
		if (READ_ONCE(child->state) >= PERF_EVENT_STATE_INACTIVE)
			return true;
	}
	return READ_ONCE(event->state) >= PERF_EVENT_STATE_INACTIVE;
}

void perf_event_follow_buffer(struct perf_event *event)
{
	u32 reasons = PERF_BUFFER_STATE_STOPPED | PERF_BUFFER_STATE_LENT | PERF_BUFFER_STATE_FROZEN;
	bool hold;

	lockdep_assert_held(&event->ctx->mutex);

	if (!event->has_held_buffer || perf_event_is_gone(event))
		return;

	if (has_aux(event))
		reasons |= PERF_BUFFER_STATE_SNAPSHOT;
	if (!event->ctx->task)
		reasons |= PERF_BUFFER_STATE_OFFLINE;

	hold = perf_buffer_state(event->rb) & reasons;
	if (!hold && !event->ctx->task)
		hold = !perf_event_reinstall(event);

	if (hold == event->on_hold)
		return;

	if (hold) {
		event->resume = perf_event_any_enabled(event);
		perf_event_switch_all(event, false);
		event->on_hold = true;
	} else {
		event->on_hold = false;
		if (event->resume)
			perf_event_switch_all(event, true);
	}
}

void __perf_buffer_set_state(struct perf_buffer *rb, u32 set, u32 clear)
{
	struct perf_event_context *ctx;
	struct perf_event *event = NULL;

	lockdep_assert_held(&rb->held->state_mutex);

	perf_desc_set_state(rb->held, set, clear, true);

	while ((event = perf_buffer_next_event(rb, event))) {
		ctx = perf_event_ctx_lock(event);
		perf_event_follow_buffer(event);
		perf_event_ctx_unlock(event, ctx);
	}

	perf_desc_refresh(rb->held);

	/* For records that are short of the watermark. */
	if (set & ~PERF_BUFFER_STATE_SNAPSHOT)
		wake_up_all(&rb->held->wakeup.waitq);
}

/**
 * perf_buffer_set_state - stop or start a buffer
 * @rb: The buffer.
 * @set: PERF_BUFFER_STATE_STOPPED, PERF_BUFFER_STATE_LENT, both or 0.
 * @clear: Likewise.
 *
 * While either is set, the buffer's events are disabled, and readers see a gap.
 * Those that were enabled go on afterwards.
 *
 * Context: Process context, with no perf lock held. May sleep.
 */
void perf_buffer_set_state(struct perf_buffer *rb, u32 set, u32 clear)
{
	guard(mutex)(&rb->held->state_mutex);
	__perf_buffer_set_state(rb, set, clear);
}
EXPORT_SYMBOL_GPL(perf_buffer_set_state);

/* There will be no more records. */
void perf_buffer_end(struct perf_buffer *rb)
{
	smp_mb__before_atomic(); /* a reader that sees this sees the last head */
	atomic_or(PERF_BUFFER_STATE_ENDED, perf_held_state(rb->held));
	wake_up_all(&rb->held->wakeup.waitq);
}

static bool all_writers_exited(struct perf_buffer *rb)
{
	struct perf_event *event;

	list_for_each_entry(event, &rb->event_list, rb_entry) {
		if (READ_ONCE(event->state) > PERF_EVENT_STATE_EXIT ||
		    !list_empty(&event->child_list))
			return false;
	}
	return !rb->held->sources.has_direct && !list_empty(&rb->event_list);
}

/* A buffer that only events write ends when their tasks have all exited. */
void perf_buffer_check_writers(struct perf_buffer *rb)
{
	unsigned long flags;

	spin_lock_irqsave(&rb->event_lock, flags);
	if (all_writers_exited(rb))
		perf_buffer_end(rb);
	spin_unlock_irqrestore(&rb->event_lock, flags);
}

static void perf_buffer_set_offline(struct perf_held *held, bool offline)
{
	u32 bit = PERF_BUFFER_STATE_OFFLINE;

	/* A direct writer can go on, so only events leave a gap. */
	perf_desc_set_state(held, offline ? bit : 0, offline ? 0 : bit,
			    !list_empty(&held->rb->event_list));
}

static int perf_buffer_cpu_change(unsigned int cpu, bool online)
{
	struct perf_event_context *ctx = perf_cpu_ctx(cpu);
	struct perf_event *event;
	struct perf_held *held;

	perf_buffer_set_cpu_online(cpu, online);

	guard(mutex)(&ctx->mutex);

	scoped_guard(rcu) {
		list_for_each_entry_rcu(held, &perf_buffers, entry) {
			if (held->cpu != cpu)
				continue;
			perf_buffer_set_offline(held, !online);
			/* For what the CPU wrote on its way up. */
			if (online)
				wake_up_all(&held->wakeup.waitq);
		}
	}

	hlist_for_each_entry(event, per_cpu_ptr(&perf_held_events, cpu), held_entry) {
		struct perf_event *leader = event->group_leader;

		perf_event_follow_buffer(event);

		/* It comes back with no group, so a leader can no longer keep it off. */
		if (!online && leader->state < PERF_EVENT_STATE_INACTIVE &&
		    !(leader->on_hold && leader->resume))
			event->resume = false;
	}

	return 0;
}

static int perf_buffer_cpu_online(unsigned int cpu)
{
	return perf_buffer_cpu_change(cpu, true);
}

static int perf_buffer_cpu_offline(unsigned int cpu)
{
	return perf_buffer_cpu_change(cpu, false);
}

/* The last CPU is not unplugged, and its events stay. Only note the gap. */
static void perf_buffer_system_sleep(bool asleep)
{
	struct perf_held *held;

	guard(rcu)();
	list_for_each_entry_rcu(held, &perf_buffers, entry) {
		if (held->cpu == -1 || held->cpu == smp_processor_id())
			perf_buffer_set_offline(held, asleep);
	}
}

static int perf_buffer_suspend(void *data)
{
	perf_buffer_system_sleep(true);
	return 0;
}

static void perf_buffer_resume(void *data)
{
	WRITE_ONCE(perf_clock_epoch, perf_clock_epoch + 1);
	perf_buffer_system_sleep(false);
}

static const struct syscore_ops perf_buffer_syscore_ops = {
	.suspend	= perf_buffer_suspend,
	.resume		= perf_buffer_resume,
};

static struct syscore perf_buffer_syscore = {
	.ops		= &perf_buffer_syscore_ops,
};

/* Before the other CPUs start, and before PMU drivers register to resume. */
static int __init perf_buffer_state_init(void)
{
	int ret;

	register_syscore(&perf_buffer_syscore);

	/* Dynamic states come after CPUHP_AP_PERF_ONLINE, and leave before it. */
	ret = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "perf/buffer:online",
				perf_buffer_cpu_online, perf_buffer_cpu_offline);
	return min(ret, 0);
}
early_initcall(perf_buffer_state_init);
