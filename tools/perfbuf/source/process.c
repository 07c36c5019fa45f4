// SPDX-License-Identifier: GPL-2.0
#include "source/process.h"

static bool has_notes(const struct perfbuf_process *process)
{
	for (size_t i = 0; i < process->nr_threads; i++)
		if (process->threads[i]->nr_missing)
			return true;
	return process->log->nr_buffers || process->log->nr_problems;
}

static bool report_nothing(const struct perfbuf_process *process, __s32 tid)
{
	const char *path = process->log->path;

	if (process->notes_lost)
		return pr_fail("%s: %s; no trace is left", path, process->problem);
	if (process->problem)
		pr_warn("%s: %s", path, process->problem);
	if (process->by_debugger)
		return pr_fail("%s: the core has no traces: %s, %s; %s %d'", path,
			       "a debugger such as gcore wrote it", "and only the kernel adds them",
			       "while the process runs, try 'perfbuf show", process->pid);
	if (tid && process->nr_threads)
		return pr_fail("%s: thread %d has no traces", path, tid);
	if (tid)
		return pr_fail("%s: no thread %d", path, tid);
	if (process->kind == PERFBUF_PROCESS_CORE)
		return pr_fail("%s: the core has no traces: %s, or %s", path,
			       "the process was not under 'perfbuf run', or has run a setuid program since",
			       "RLIMIT_CORE (ulimit -c) left no room for them");
	return pr_fail("%s: the process has no traces: %s", path,
		       "it is not under 'perfbuf run', or has exited");
}

bool process_open(const char *path, int fd, __s32 tid, bool for_stacks, struct perfbuf_log **log)
{
	struct perfbuf_process *process = perfbuf_process_open_fd(fd, path, tid);

	*log = process ? process->log : NULL;
	if (process)
		return has_notes(process) || report_nothing(process, tid) ||
		       (for_stacks && process->nr_threads && process->threads[0]->has_ip);
	if (errno != ENOEXEC)
		return pr_fail("%s: %s", path, perfbuf_error());
	return !tid || pr_fail("%s: --tid is for a core or a process", path);
}
