// SPDX-License-Identifier: GPL-2.0
/*
 * What the wall clock has shown, against each clock that records can have.
 *
 * A record has no wall-clock time of its own, and may be read a year later. By
 * then the wall clock has been set, has run on through suspends, and has been
 * steered by NTP. So its history is kept as spans of one pace each, and every
 * descriptor has a copy.
 *
 * There is no timer. The timekeeper tells of each update that it makes anyway,
 * and a new span begins when the last no longer predicts the wall clock.
 */
#include <linux/irq_work.h>
#include <linux/math64.h>
#include <linux/pvclock_gtod.h>
#include <linux/sched/clock.h>
#include <linux/timekeeping.h>

#include "clock.h"
#include "object.h"

#define TOLERANCE	(500 * NSEC_PER_USEC)
/* Unless the clock is set. A change of pace by a tenth takes this long to exceed TOLERANCE. */
#define SHORTEST_SPAN	(5 * NSEC_PER_MSEC)

/* A trace has only the low bits of the cycle counter, which last for months. */
#define REFRESH_PERIOD	(24ULL * 3600 * NSEC_PER_SEC)

/* Readers give no time for a span with a larger error. In microseconds. */
#define USELESS_ERROR	(10 * USEC_PER_SEC)

struct history {
	int			clockid;
	u64			(*now)(void);
	unsigned int		count;
	struct perf_desc_span	span[PERF_DESC_NR_SPANS];
};

/* For everything here. Inside the timekeeper's lock and perf_held::desc.lock. */
static DEFINE_RAW_SPINLOCK(history_lock);

static struct history histories[] = {
	{ PERF_DESC_CLOCK_PERF,	local_clock },
	{ CLOCK_MONOTONIC,	ktime_get_mono_fast_ns },
	{ CLOCK_MONOTONIC_RAW,	ktime_get_raw_fast_ns },
	{ CLOCK_BOOTTIME,	ktime_get_boot_fast_ns },
	{ CLOCK_TAI,		ktime_get_tai_fast_ns },
};

static unsigned int generation;		/* of the histories */
static u64 updated_at;			/* on local_clock(), as is the next */
static u64 noticed_at;			/* that an update is due; or 0 */
static bool was_set;
static unsigned int notices;

static struct work_struct *changed_work __ro_after_init;

static u64 span_realtime(const struct perf_desc_span *span, u64 time)
{
	s64 since = time - span->begin;
	s64 gain = mul_u64_u32_shr(abs(since), abs(span->rate), 32);

	return span->realtime + since + ((since < 0) == (span->rate < 0) ? gain : -gain);
}

static u64 span_miss(const struct perf_desc_span *span, u64 time, u64 realtime)
{
	return abs((s64)(realtime - span_realtime(span, time)));
}

/* The pace that leads from the start of @span to this moment, if a clock can have it. */
static s32 rate_to(const struct perf_desc_span *span, u64 time, u64 realtime)
{
	u64 length = time - span->begin;
	s64 gain = realtime - span->realtime - length;
	s32 rate;

	if (abs(gain) >= length / 4)
		return span->rate;

	rate = mul_u64_u64_div_u64(abs(gain), BIT_ULL(32), length);
	return gain < 0 ? -rate : rate;
}

/* One span in the place of @span[0] and @span[1]. */
static struct perf_desc_span merge(const struct perf_desc_span *span)
{
	u64 middle = span[1].begin, end = span[2].begin, miss;
	u64 end_realtime = span_realtime(&span[1], end);
	struct perf_desc_span merged = span[0];

	merged.rate = rate_to(span, end, end_realtime);
	miss = max3(span_miss(&merged, middle, span_realtime(span, middle)),
		    span_miss(&merged, middle, span[1].realtime),
		    span_miss(&merged, end, end_realtime));
	miss = div_u64(miss, NSEC_PER_USEC) + 1 + max(span[0].error, span[1].error);
	merged.error = min_t(u64, miss, U32_MAX);
	return merged;
}

/* Merge the two spans that lose least for their age, so that new records stay exact. */
static void make_room(struct history *history, u64 now)
{
	struct perf_desc_span *span = history->span;
	u64 cost, least = U64_MAX;
	unsigned int i, best = 0;

	for (i = 0; i + 2 < history->count; i++) {
		u32 error = merge(&span[i]).error;

		cost = div64_u64((u64)error << 30, ((now - span[i + 2].begin) >> 30) + 1);
		if (error <= USELESS_ERROR && cost < least) {
			least = cost;
			best = i;
		}
	}

	span[best] = merge(&span[best]);
	history->count--;
	memmove(&span[best + 1], &span[best + 2], (history->count - best - 1) * sizeof(*span));
}

/* Both clocks at one moment. Returns how far a hypervisor may have pulled them apart. */
static u64 read_clocks(struct history *history, struct perf_desc_span *now)
{
	u64 blur;
	int tries = 3;

	do {
		now->begin = history->now();
		now->realtime = ktime_get_real_fast_ns();
		blur = history->now() - now->begin;
	} while (blur > TOLERANCE / 16 && --tries);

	return blur;
}

/* Without a stable counter, the scheduler's clock is good to a tick. */
static u64 drift_tolerance(void)
{
#ifdef CONFIG_HAVE_UNSTABLE_SCHED_CLOCK
	if (!sched_clock_stable())
		return 2 * TICK_NSEC;
#endif
	return TOLERANCE;
}

/* Whether the last span misses the wall clock, which is returned in @now. */
static bool is_off(struct history *history, struct perf_desc_span *now, u64 tolerance)
{
	u64 blur = read_clocks(history, now);

	return !history->count || span_miss(&history->span[history->count - 1], now->begin,
					    now->realtime) > tolerance + blur;
}

static void update_history(struct history *history)
{
	struct perf_desc_span new = {};
	u64 age;

	/* The other clocks are looked at only when the first is off, so be early. */
	if (!is_off(history, &new, drift_tolerance() / 4))
		return;

	if (history->count) {
		const struct perf_desc_span *last = &history->span[history->count - 1];

		new.rate = was_set ? last->rate : rate_to(last, new.begin, new.realtime);
	}

	age = clamp_t(s64, local_clock() - noticed_at, 0, new.begin);
	new.begin -= age;
	new.realtime -= age;

	/* CLOCK_TAI can go back. */
	while (history->count && history->span[history->count - 1].begin >= new.begin)
		history->count--;

	if (history->count == PERF_DESC_NR_SPANS)
		make_room(history, new.begin);
	history->span[history->count++] = new;
}

/* Apart from the notifier, in which the clocks do not show the update yet. */
static void update_work_fn(struct irq_work *work)
{
	unsigned int i, seen = READ_ONCE(notices);

	/* This waits for the updates that have been told so far. A later one queues us again. */
	ktime_get();

	scoped_guard(raw_spinlock_irqsave, &history_lock) {
		if (!noticed_at || notices != seen)
			return;

		for (i = 0; i < ARRAY_SIZE(histories); i++)
			update_history(&histories[i]);

		updated_at = noticed_at;
		noticed_at = 0;
		was_set = false;
		generation++;
	}
	queue_work(system_highpri_wq, changed_work);
}

static DEFINE_IRQ_WORK(update_work, update_work_fn);

static bool is_due(u64 now)
{
	s64 since = now - updated_at;
	struct perf_desc_span span;

	return since > (s64)REFRESH_PERIOD ||
	       (since > SHORTEST_SPAN && is_off(&histories[0], &span, drift_tolerance()));
}

static int timekeeper_updated(struct notifier_block *block, unsigned long set, void *timekeeper)
{
	u64 now = local_clock();

	/* An interrupt that is raised now would be lost. Resume sets the clock. */
	if (timekeeping_suspended)
		return NOTIFY_DONE;

	scoped_guard(raw_spinlock_irqsave, &history_lock) {
		if (!set && (noticed_at || !is_due(now)))
			return NOTIFY_DONE;

		if (!was_set)
			noticed_at = now ?: 1;
		was_set |= set;
		WRITE_ONCE(notices, notices + 1);
	}
	irq_work_queue(&update_work);
	return NOTIFY_OK;
}

static void copy_history(struct perf_desc_wall_clock *wall, int clockid)
{
	unsigned int i;

	wall->count = 0;
	for (i = 0; i < ARRAY_SIZE(histories); i++) {
		if (histories[i].clockid == clockid) {
			wall->count = histories[i].count;
			memcpy(wall->span, histories[i].span, sizeof(wall->span));
		}
	}
}

/* Copy the history of @clockid, unless @seen says that @wall has it. */
void perf_wall_clock_copy(struct perf_desc_wall_clock *wall, int clockid, unsigned int *seen)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&history_lock, flags);
	if (*seen != generation)
		copy_history(wall, clockid);
	*seen = generation;
	raw_spin_unlock_irqrestore(&history_lock, flags);
}

static struct notifier_block timekeeper_block = {
	.notifier_call	= timekeeper_updated,
};

/* Start the histories. @changed is queued after each change to them, and daily. */
int __init perf_wall_clock_start(struct work_struct *changed)
{
	changed_work = changed;
	return pvclock_gtod_register_notifier(&timekeeper_block);
}
