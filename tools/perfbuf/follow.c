// SPDX-License-Identifier: GPL-2.0
/* Waiting for a live log's next record or next buffer, without any timer. */
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "show.h"

enum { OUTPUT, DIRECTORY, BUFFERS };

struct follower {
	struct perfbuf_log *log;
	struct pollfd *fds;
	size_t nr_fds, nr_ended;
};

static void watch(struct follower *follower, int fd, short events)
{
	*append(follower->fds, follower->nr_fds) = (struct pollfd){ .fd = fd, .events = events };
}

static void rescan(struct follower *follower)
{
	struct perfbuf_log *log = follower->log;
	size_t known = log->nr_problems;

	/* If the log has been removed, its buffers will say so. */
	if (perfbuf_log_rescan(log) && errno != ENOENT)
		die_reading(log);
	if (log->nr_problems > known)
		report_problems(log);
	while (follower->nr_fds < BUFFERS + log->nr_buffers)
		watch(follower, log->buffers[follower->nr_fds - BUFFERS]->source->fd, POLLIN);
}

struct follower *follow_start(struct perfbuf_log *log)
{
	struct follower *follower = must(calloc(1, sizeof(*follower)));
	int inotify = -1;

	/* IN_ATTRIB: a late CPU's files may become readable only after they appear. */
	if (log->directory) {
		inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
		if (inotify < 0 ||
		    inotify_add_watch(inotify, log->path, IN_CREATE | IN_MOVED_TO | IN_ATTRIB) < 0)
			pr_warn("%s: cannot watch for new CPUs: inotify: %s", log->path,
				strerror(errno));
	}
	follower->log = log;
	watch(follower, STDOUT_FILENO, 0);
	watch(follower, inotify, POLLIN);
	rescan(follower);
	return follower;
}

/* Returns false when nothing more can come. */
bool follow_wait(struct follower *follower)
{
	char events[sizeof(struct inotify_event) + NAME_MAX + 1];
	struct pollfd *fds = follower->fds;

	if (follower->nr_ended == follower->log->nr_buffers)
		return false;
	while (poll(fds, follower->nr_fds, -1) < 0)
		if (errno != EINTR)
			die("poll: %s", strerror(errno));

	if (fds[OUTPUT].revents) {
		raise(SIGPIPE);
		die("standard output: %s", strerror(EPIPE));
	}
	/* The caller reads once more, which takes in the last records. */
	for (size_t i = BUFFERS; i < follower->nr_fds; i++) {
		if (fds[i].revents & (POLLHUP | POLLERR | POLLNVAL)) {
			fds[i].fd = -1;
			follower->nr_ended++;
		}
	}
	if (fds[DIRECTORY].revents) {
		while (read(fds[DIRECTORY].fd, events, sizeof(events)) > 0)
			;
		rescan(follower);
	}
	return true;
}
