// SPDX-License-Identifier: GPL-2.0
/* perfbuf stop: stop a log, or end the tracing of a process. */
#include <limits.h>
#include <unistd.h>

#include "cmd/control.h"
#include "util/parse.h"

static bool stop_process(__s32 pid)
{
	int ret = end_process_buffers(pid);

	if (ret == -EACCES)
		return pr_fail("%d: %s: it takes the right to ptrace the process", pid,
			       strerror(-ret));
	if (ret == -EPERM)
		return pr_fail("%d: another user traces it, so this takes CAP_PERFMON", pid);
	if (ret < 0)
		return pr_fail("%d: %s", pid, strerror(-ret));
	if (!ret && access(intern("/proc/%d", pid), F_OK))
		return pr_fail("%d: no such log and no such process", pid);
	return ret || pr_fail("%d: no such log, and that process is not traced", pid);
}

static void stop(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' }, {} };
	unsigned long long pid;
	const char *name;

	next_option(argc, argv, "", options);
	name = only_operand(argc, argv, "NAME or PID");
	if (parse_number(name, INT_MAX, &pid) &&
	    (perfbuf_mount() || access(intern(PERFBUF_MOUNT_POINT "/%s", name), F_OK)))
		finish(stop_process(pid));
	finish(control_log(name, PERF_BUFFER_IOC_STOP));
}

const struct command stop_command = {
	.name = "stop",
	.synopsis = "NAME | PID",
	.help = "Stop recording.\n"
		"PID: the process goes on untraced, and its buffers are freed.\n"
		"NAME: the log keeps its contents until start. \"pt\" frees the hardware.\n",
	.run = stop,
};
