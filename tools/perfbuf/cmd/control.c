// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cmd/control.h"
#include "source/logs.h"
#include "source/traced.h"

static bool control_buffer(const char *path, unsigned long request)
{
	const char *verb = request == PERF_BUFFER_IOC_STOP ? "stop" : "start";
	int fd = open(path, O_RDWR | O_CLOEXEC);
	bool done = fd >= 0 && !ioctl(fd, request);

	if (!done && errno == EBUSY && request == PERF_BUFFER_IOC_START)
		pr_warn("%s: another user has the PMU; recording will start when it is free", path);
	else if (!done)
		pr_warn("%s: cannot %s it: %s", path, verb, strerror(errno));
	if (fd >= 0)
		close(fd);
	return done;
}

/* To undo the changes to the kernel's text, "save" needs those made after the stop too. */
static bool goes_on(const struct perfbuf_log *log, const struct perfbuf_buffer *buffer)
{
	for (size_t i = 0; i < buffer->nr_events; i++)
		if (!perfbuf_event_is_dummy(buffer->events[i]) ||
		    !buffer->events[i]->attr.text_poke)
			return false;
	return log->nr_buffers > 1;
}

bool control_log(const char *name, unsigned long request)
{
	struct perfbuf_log *log = log_open_named(name);
	bool done;

	if (!log)
		return false;
	if (!log->live)
		die("%s: a copy does not record; name a log in %s", log->path, PERFBUF_MOUNT_POINT);
	done = !log->nr_problems;
	for (size_t i = 0; i < log->nr_buffers; i++) {
		char *path __free(free) = log_path_of(log, log->buffers[i]->name);

		if (request != PERF_BUFFER_IOC_STOP || !goes_on(log, log->buffers[i]))
			done &= control_buffer(path, request);
	}
	perfbuf_log_close(log);
	return done;
}

bool rearm_log(const struct perfbuf_log *log)
{
	bool done = true;

	for (size_t i = 0; i < log->nr_buffers; i++) {
		char *path __free(free) = log_path_of(log, log->buffers[i]->name);
		__u32 state = log->buffers[i]->state;

		if (state & PERF_BUFFER_STATE_FROZEN && !(state & PERF_BUFFER_STATE_STOPPED))
			done &= control_buffer(path, PERF_BUFFER_IOC_START);
	}
	return done;
}

/* Returns how many events have ended, or -errno. A thread that has gone has none. */
static int end_thread(__s32 pid, __s32 tid)
{
	int fd = open_thread_buffers(pid, tid);
	int ret = fd < 0 ? -1 : ioctl(fd, PERF_THREAD_IOC_END), error = errno;

	if (fd >= 0)
		close(fd);
	return ret >= 0 ? ret : error == ENOENT || error == ESRCH ? 0 : -error;
}

int end_process_buffers(__s32 pid)
{
	int total = 0, ended, err;

	/* A thread may pass its events on before its turn comes. */
	do {
		struct ids threads = threads_of(pid);

		ended = 0;
		err = 0;
		for (size_t i = 0; i < threads.nr; i++) {
			int ret = end_thread(pid, threads.list[i]);

			ended += MAX(ret, 0);
			err = err ?: MIN(ret, 0);
		}
		free(threads.list);
		total += ended;
	} while (ended);

	/* The files of a main thread that has exited belong to root. */
	return err && !(err == -EACCES && total) ? err : total;
}
