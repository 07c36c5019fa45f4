// SPDX-License-Identifier: GPL-2.0
/*
 * Events for the CPUs that are offline as a log is made. perf opens none there,
 * and no perf stays to do so when they come online.
 */
#include <errno.h>
#include <unistd.h>
#include <perf/cpumap.h>
#include <perf/threadmap.h>
#include <sys/ioctl.h>

#include "../../../include/uapi/linux/perf_buffer.h"
#include "../perf-sys.h"
#include "cgroup.h"
#include "detach.h"
#include "evsel.h"
#include "target.h"

/* Whether @evsel is meant for every CPU. That of a hybrid PMU is for one kind only. */
bool evsel__wants_all_cpus(const struct evsel *evsel, const struct target *target,
			   const struct perf_cpu_map *online)
{
	return (!target->cpu_list || evsel->core.system_wide) &&
	       perf_cpu_map__equal(evsel->core.cpus, online);
}

/* As evsel__open() does it on an online CPU. Returns a descriptor, or -errno. */
int evsel__open_offline(struct evsel *evsel, int cpu, int thread, int leader_fd)
{
	pid_t pid = perf_thread_map__pid(evsel->core.threads, thread);
	int fd, err;

	if (evsel->core.system_wide)
		pid = -1;

	/* The kernel keeps no group of CPU-wide events for a CPU that is offline. */
	if (pid == -1 || evsel->cgrp)
		leader_fd = -1;

	fd = sys_perf_event_open(&evsel->core.attr, evsel->cgrp ? evsel->cgrp->fd : pid, cpu,
				 leader_fd, evsel->open_flags | PERF_FLAG_CPU_OFFLINE);
	if (fd < 0)
		return -errno;

	if (!evsel->filter || !ioctl(fd, PERF_EVENT_IOC_SET_FILTER, evsel->filter))
		return fd;

	err = -errno;
	close(fd);
	return err;
}
