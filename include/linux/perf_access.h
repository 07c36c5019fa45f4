/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A record of the checks that perf_event_open() made, so that a reader of the
 * event's held buffer can be put to the same ones.
 */
#ifndef _LINUX_PERF_ACCESS_H
#define _LINUX_PERF_ACCESS_H

#include <linux/capability.h>
#include <linux/sched.h>

/**
 * struct perf_access - what it took to open an event, or all those of a buffer
 * @needs: PERF_NEEDS_* bits.
 * @caps: The capabilities that were asked for and found.
 * @lockdown: A bit for each enum lockdown_reason that was asked about.
 * @task_caps: The permitted capabilities of the tasks that are recorded.
 * @opener: The credentials of the caller, with a reference; NULL for the kernel.
 * @process: The caller, with a reference, if it records only its own threads.
 */
struct perf_access {
	unsigned int		needs;
	kernel_cap_t		caps;
	u64			lockdown;
	kernel_cap_t		task_caps;
	const struct cred	*opener;
	struct pid		*process;
};

#ifdef CONFIG_PERF_BUFFER
static inline void perf_access_note_capable(int cap)
{
	if (unlikely(current->perf_access))
		cap_raise(current->perf_access->caps, cap);
}

static inline void perf_access_note_lockdown(unsigned int reason)
{
	if (unlikely(current->perf_access))
		current->perf_access->lockdown |= BIT_ULL(reason);
}
#else
static inline void perf_access_note_capable(int cap) { }
static inline void perf_access_note_lockdown(unsigned int reason) { }
#endif

#endif /* _LINUX_PERF_ACCESS_H */
