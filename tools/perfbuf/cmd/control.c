// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cmd/control.h"
#include "source/logs.h"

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
