// SPDX-License-Identifier: GPL-2.0
/*
 * Whose the buffers of a thread are, and stopping them: by the thread itself for a while, or by
 * another for good.
 */
#include "../access.h"
#include "../desc.h"
#include "../object.h"
#include "thread.h"

/*
 * A core belongs to the user that the process runs as, and is often passed on. It takes nothing
 * about the kernel. Of another user's events it takes only a trace, which tells no more than the
 * memory beside it. Returns a PERF_MISSING_* reason, or 0.
 */
u32 perf_thread_why_not_in_core(const struct perf_thread_set *set)
{
	static const struct perf_access none;

	if (perf_access_exceeds(&set->access, &none))
		return PERF_MISSING_PRIVILEGED;
	return set->nr_aux_pages || uid_eq(set->owner, current_fsuid()) ? 0 : PERF_MISSING_OWNER;
}

static void end_gap(struct perf_thread *t)
{
	struct perf_desc_head desc;
	unsigned int epoch;

	if (!t->rb) {
		t->gap_begin = t->gap_begin ?: t->stopped_at;
		return;
	}
	epoch = perf_desc_save(t->rb->held, &desc);
	perf_thread_add_gap(&desc.gaps, t->stopped_at, t->set->clock(), PERF_BUFFER_STATE_STOPPED);
	perf_desc_load(t->rb->held, &desc, epoch);
}

/*
 * PR_TASK_PERF_EVENTS_DISABLE and _ENABLE, for the buffers that would go into the thread's
 * core. A program does this before it reports a crash, so that the way there is kept.
 */
void perf_thread_stop_own(bool stop)
{
	struct perf_thread *t = NULL;

	while ((t = perf_thread_next(current, t))) {
		guard(mutex)(&t->lock);

		if (!t->event || perf_thread_why_not_in_core(t->set) || stop == !!t->stopped_at)
			continue;

		if (!stop)
			end_gap(t);
		t->stopped_at = stop ? t->set->clock() : 0;
		perf_thread_resume(t);
	}
}

static bool may_end(struct perf_event *event)
{
	return perf_thread_is_callers(event->thread->set);
}

/* PERF_THREAD_IOC_END. The caller may ptrace @task. */
int perf_thread_end_all(struct task_struct *task)
{
	return perf_event_end_own_buffers(task, may_end);
}
