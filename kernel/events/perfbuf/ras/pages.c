// SPDX-License-Identifier: GPL-2.0
/*
 * What the kernel does about a page with a memory error, and whom it kills over it.
 */
#include <linux/mm.h>
#include <linux/ratelimit.h>
#include <linux/sched.h>

#include "ras.h"

static void log_page(unsigned long pfn, const char *kind, const char *result,
		     enum perf_ras_severity severity)
{
	struct perf_ras_page fields = { .address = PFN_PHYS(pfn) };

	perf_ras_write(&(struct perf_ras_report){
		.kind		= PERF_RAS_PAGE,
		.topic		= PERF_RAS_PAGES,
		.severity	= severity,
		.text		= { kind, result },
		PERF_RAS_FIELDS(fields),
	});
}

void perf_ras_page(unsigned long pfn, const char *kind, const char *result)
{
	log_page(pfn, kind, result, PERF_RAS_INFO);
}

void perf_ras_page_panic(unsigned long pfn)
{
	log_page(pfn, "bad page", "Panic", PERF_RAS_FATAL);
}

void perf_ras_kill(struct task_struct *task, unsigned long pfn, int signal)
{
	struct perf_ras_kill fields = {
		.address	= pfn == PERF_RAS_NO_PFN ? PERF_RAS_NO_ADDRESS : PFN_PHYS(pfn),
		.pid		= task_tgid_nr(task),
		.tid		= task_pid_nr(task),
		.signal		= signal,
	};
	char name[TASK_COMM_LEN];

	/* The name may change, and the record must not between its checksum and its copy. */
	strscpy(name, task->comm);
	perf_ras_write(&(struct perf_ras_report){
		.kind		= PERF_RAS_KILL,
		.topic		= PERF_RAS_PAGES,
		.severity	= PERF_RAS_INFO,
		.text		= { name },
		PERF_RAS_FIELDS(fields),
	});
}

/* A fault has met a bad page. By default, that is when its owner gets SIGBUS. */
void perf_ras_poison_fault(const struct vm_fault *vmf, unsigned long pfn)
{
	static DEFINE_RATELIMIT_STATE(limit, 3600 * HZ, 32);
	static atomic64_t last;
	s64 this = (u64)pfn << 22 | task_pid_nr(current);

	/* Tasks that catch the signal may try again without end, and evict all else. */
	if (vmf->flags & FAULT_FLAG_USER && atomic64_xchg(&last, this) != this &&
	    __ratelimit(&limit))
		perf_ras_kill(current, pfn, SIGBUS);
}
