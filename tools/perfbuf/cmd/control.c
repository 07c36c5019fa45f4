// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cmd/control.h"
#include "source/logs.h"
#include "source/traced.h"

/* Returns 0, or the errno. */
static int control_buffer(const char *path, unsigned long request)
{
	int fd = open(path, O_RDWR | O_CLOEXEC);
	int error = fd < 0 || ioctl(fd, request) ? errno : 0;

	if (fd >= 0)
		close(fd);
	return error;
}

static void report(const char *path, unsigned long request, int error)
{
	if (error == EBUSY && request == PERF_BUFFER_IOC_START)
		pr_warn("%s: another user has the PMU; recording will start when it is free", path);
	else
		pr_warn("%s: cannot %s it: %s", path,
			request == PERF_BUFFER_IOC_STOP ? "stop" : "start", strerror(error));
}

static void report_alike(const struct perfbuf_log *log, size_t nr)
{
	if (nr)
		pr_warn("%s: the same for %zu more file%s", log->path, nr, nr > 1 ? "s" : "");
}

/* A log has files for each CPU, and they tend to fail alike. */
static bool control_buffers(const struct perfbuf_log *log, unsigned long request,
			    bool (*spared)(const struct perfbuf_log *log,
					   const struct perfbuf_buffer *buffer))
{
	size_t alike = 0;
	int last = 0;

	for (size_t i = 0; i < log->nr_buffers; i++) {
		char *path __free(free) = log_path_of(log, log->buffers[i]->name);
		int error;

		if (spared && spared(log, log->buffers[i]))
			continue;
		error = control_buffer(path, request);
		if (!error)
			continue;
		if (error == ESHUTDOWN)
			return refuse_last_boot(log);
		if (error == last) {
			alike++;
			continue;
		}
		report_alike(log, alike);
		report(path, request, error);
		last = error;
		alike = 0;
	}
	report_alike(log, alike);
	return !last;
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
	done = control_buffers(log, request, request == PERF_BUFFER_IOC_STOP ? goes_on : NULL) &&
	       !log->nr_problems;
	perfbuf_log_close(log);
	return done;
}

static bool stays_as_it_is(const struct perfbuf_log *log, const struct perfbuf_buffer *buffer)
{
	return !(buffer->state & PERF_BUFFER_STATE_FROZEN) ||
	       (buffer->state & PERF_BUFFER_STATE_STOPPED);
}

bool rearm_log(const struct perfbuf_log *log)
{
	return control_buffers(log, PERF_BUFFER_IOC_START, stays_as_it_is);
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
