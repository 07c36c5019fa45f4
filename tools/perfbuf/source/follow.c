// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "source/follow.h"
#include "source/log.h"

enum { OUTPUT, DIRECTORIES, BUFFERS, NR_FDS };

struct followed {
	struct perfbuf_log *log;
	void *context;
	int directory;			/* inotify's number for it, or -1 */
	size_t nr_watched, nr_ended;
	bool changed, news, done;
};

struct watch {
	struct followed *of;
	bool ended;
};

struct follower {
	struct pollfd fds[NR_FDS];
	struct followed **logs;
	size_t nr_logs, nr_done;
	size_t next;			/* the first log that has not had its turn */
};

struct follower *follow_start(bool prints)
{
	int epoll = epoll_create1(EPOLL_CLOEXEC);
	struct follower *follower;

	if (epoll < 0) {
		pr_warn("epoll: %s", strerror(errno));
		return NULL;
	}
	follower = xcalloc(1, sizeof(*follower));
	follower->fds[OUTPUT] = (struct pollfd){ .fd = prints ? STDOUT_FILENO : -1 };
	follower->fds[DIRECTORIES] = (struct pollfd){ .fd = -1, .events = POLLIN };
	follower->fds[BUFFERS] = (struct pollfd){ .fd = epoll, .events = POLLIN };
	return follower;
}

static bool watch_buffer(struct follower *follower, struct followed *followed,
			 struct perfbuf_buffer *buffer)
{
	struct watch *watch = xcalloc(1, sizeof(*watch));

	watch->of = followed;
	if (!perfbuf_source_watch(buffer->source, follower->fds[BUFFERS].fd, watch))
		return true;
	free(watch);

	/* A buffer whose file has just been removed can no longer be watched. */
	if (perfbuf_buffer_update(buffer) || !(buffer->state & PERF_BUFFER_STATE_ENDED))
		return log_warn(followed->log, buffer, "cannot follow it: %s", perfbuf_error());
	followed->nr_ended++;
	followed->news = true;
	return true;
}

static bool rescan(struct follower *follower, struct followed *followed)
{
	struct perfbuf_log *log = followed->log;
	size_t known = log->nr_problems;

	/* If the log has been removed, its buffers will say so. */
	if (perfbuf_log_rescan(log) && errno != ENOENT)
		return log_fail(log);
	if (log->nr_problems > known)
		log_report_problems(log);
	while (followed->nr_watched < log->nr_buffers)
		if (!watch_buffer(follower, followed, log->buffers[followed->nr_watched++]))
			return false;
	return true;
}

/* IN_ATTRIB: a late CPU's files may become readable only after they appear. */
static int watch_directory(struct follower *follower, const char *path)
{
	int *inotify = &follower->fds[DIRECTORIES].fd, number = -1;

	if (*inotify < 0)
		*inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	if (*inotify >= 0)
		number = inotify_add_watch(*inotify, path, IN_CREATE | IN_MOVED_TO | IN_ATTRIB);
	if (number < 0)
		pr_warn("%s: cannot watch for new CPUs: inotify: %s", path, strerror(errno));
	return number;
}

bool follow_add(struct follower *follower, struct perfbuf_log *log, void *context)
{
	struct followed *followed = must(calloc(1, sizeof(*followed)));

	followed->log = log;
	followed->context = context;
	followed->directory = log->directory ? watch_directory(follower, log->path) : -1;
	*append(follower->logs, follower->nr_logs) = followed;
	return rescan(follower, followed);
}

static void hear_buffers(struct follower *follower)
{
	struct epoll_event events[256];
	int nr = epoll_wait(follower->fds[BUFFERS].fd, events, ARRAY_SIZE(events), 0);

	for (int i = 0; i < nr; i++) {
		struct watch *watch = events[i].data.ptr;

		watch->of->news = true;
		if (!watch->ended && (events[i].events & (EPOLLHUP | EPOLLERR))) {
			watch->ended = true;
			watch->of->nr_ended++;
		}
	}
}

static void note_change(struct follower *follower, const struct inotify_event *event)
{
	for (size_t i = 0; i < follower->nr_logs; i++)
		if (follower->logs[i]->directory == event->wd || (event->mask & IN_Q_OVERFLOW))
			follower->logs[i]->changed = true;
}

static void hear_directories(struct follower *follower)
{
	char events[16 * (sizeof(struct inotify_event) + NAME_MAX + 1)];
	struct inotify_event event;
	ssize_t size;

	while ((size = read(follower->fds[DIRECTORIES].fd, events, sizeof(events))) > 0) {
		for (ssize_t at = 0; at < size; at += sizeof(event) + event.len) {
			memcpy(&event, events + at, sizeof(event));
			note_change(follower, &event);
		}
	}
}

static bool sleep_for_news(struct follower *follower)
{
	struct pollfd *fds = follower->fds;

	while (poll(fds, NR_FDS, -1) < 0)
		if (errno != EINTR)
			return pr_fail("poll: %s", strerror(errno));
	if (fds[OUTPUT].revents) {
		raise(SIGPIPE);
		return pr_fail("standard output: %s", strerror(EPIPE));
	}
	if (fds[BUFFERS].revents)
		hear_buffers(follower);
	if (fds[DIRECTORIES].revents)
		hear_directories(follower);
	return true;
}

bool follow_wait(struct follower *follower, void **context, bool *ended)
{
	*context = NULL;
	while (follower->nr_done < follower->nr_logs) {
		struct followed *followed;

		if (follower->next == follower->nr_logs) {
			if (!sleep_for_news(follower))
				return false;
			follower->next = 0;
		}
		followed = follower->logs[follower->next++];
		if (followed->done || !(followed->news || followed->changed))
			continue;
		if (followed->changed && !rescan(follower, followed))
			return false;
		followed->changed = false;
		followed->news = false;
		followed->done = followed->nr_ended == followed->log->nr_buffers;
		follower->nr_done += followed->done;
		*ended = followed->done;
		*context = followed->context;
		break;
	}
	return true;
}
