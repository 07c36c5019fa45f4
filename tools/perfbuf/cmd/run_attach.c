// SPDX-License-Identifier: GPL-2.0
#include <sys/ioctl.h>
#include <unistd.h>

#include "cmd/control.h"
#include "cmd/run_advice.h"
#include "cmd/run_attach.h"
#include "source/traced.h"

/* For a thread that was being created while its parent had no event yet */
#define SETTLE_US	20000

static void prepare_event(struct run_event *event)
{
	event->attr.disabled = 1;
	event->attr.inherit = 1;
	event->attr.write_backward = 1;
	event->attr.sample_id_all = 1;
	if (event->kind == RUN_INTEL_PT)
		check_recorder();
}

/* Returns false if the thread has exited, or has passed the event on too soon. */
static bool detach_event(const struct run_event *event, const struct run_events *all)
{
	struct perf_event_detach detach = {
		.size = sizeof(detach),
		.flags = PERF_DETACH_THREADS | PERF_DETACH_PAGEABLE,
		.data_size = has_aux(event) ? (__u64)getpagesize() : all->size,
		.aux_size = has_aux(event) ? all->size : 0,
	};
	int ret = -1;

	/* A pageable buffer takes records again only when its thread is back in user mode. */
	errno = EINVAL;
	if (!all->pinned && event->attr.exclude_kernel && !event->after_sleep)
		ret = ioctl(event->fd, PERF_EVENT_IOC_DETACH, &detach);
	if (ret && (errno == EINVAL || errno == EOPNOTSUPP)) {
		detach.flags = PERF_DETACH_THREADS;
		ret = ioctl(event->fd, PERF_EVENT_IOC_DETACH, &detach);
	}
	if (ret && (event->attr.enable_on_exec || (errno != ESRCH && errno != EBUSY)))
		die_detaching(event, &detach, errno);
	return !ret;
}

void attach_to_self(const struct run_events *events)
{
	struct run_event *event, *end = events->list + events->nr;

	for (event = events->list; event < end; event++) {
		prepare_event(event);
		event->attr.enable_on_exec = 1;
		event->fd = open_on_thread(&event->attr, 0);
		if (event->fd < 0)
			die_opening(event, errno);
	}
	for (event = events->list; event < end; event++) {
		detach_event(event, events);
		close(event->fd);
	}
}

/* Returns whether the thread is alive. */
static bool attach_to_thread(struct run_event *event, const struct run_events *all, __s32 tid)
{
	event->fd = open_on_thread(&event->attr, tid);
	if (event->fd < 0 && errno == ESRCH)
		return false;
	if (event->fd < 0)
		die_opening(event, errno);
	if (detach_event(event, all))
		ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
	close(event->fd);
	return true;
}

/* A thread that has inherited the event has it already. Returns whether any did not. */
static bool attach_to_threads(const struct run_events *events, int index, __s32 pid)
{
	struct ids threads = threads_of(pid);
	bool any = false;

	for (size_t i = 0; i < threads.nr; i++) {
		int nr = count_thread_buffers(pid, threads.list[i]);

		if (nr == -EPERM || nr == -ENOMEM)
			die("%d: cannot read the buffers of thread %d: %s; lower --size", pid,
			    threads.list[i], strerror(-nr));
		if (nr >= 0 && nr <= index)
			any |= attach_to_thread(&events->list[index], events, threads.list[i]);
	}
	free(threads.list);
	return any;
}

static void check_process(__s32 pid)
{
	struct ids threads = threads_of(pid);
	int best = -ENOENT;

	if (!threads.nr)
		die("%d: no such process", pid);
	for (size_t i = 0; i < threads.nr; i++) {
		int nr = count_thread_buffers(pid, threads.list[i]);

		if (nr > 0)
			die("%d: it is traced already; 'perfbuf stop %d' ends that", pid, pid);
		best = best && nr != -ENOENT ? nr : best;
	}
	free(threads.list);
	if (best == -ENOENT)
		die("this kernel has no buffers for threads; it needs CONFIG_PERF_THREADS");
	if (best)
		die("%d: %s: it takes the right to ptrace the process", pid, strerror(-best));
}

static void undo_unless_done(int status, void *pid)
{
	if (status)
		end_process_buffers((long)pid);
}

void attach_to_process(const struct run_events *events, __s32 pid)
{
	check_process(pid);
	on_exit(undo_unless_done, (void *)(long)pid);
	for (size_t i = 0; i < events->nr; i++) {
		prepare_event(&events->list[i]);
		if (!attach_to_threads(events, i, pid))
			die("%d: the process has exited", pid);
		do
			usleep(SETTLE_US);
		while (attach_to_threads(events, i, pid));
	}
}
