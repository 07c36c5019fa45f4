// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include "cmd/start_events.h"
#include "source/log.h"

#define PARAMETER	"/sys/module/perfbuf/parameters/events"
#define EVENT_FORMS	"SYSTEM:NAME, cpu-clock[=1..10000] or default"

static const char *explain(int error)
{
	switch (error) {
	case ENOENT:
		return "this kernel cannot record events by itself";
	case EINVAL:
		return "the size is over 1G, or an event is not " EVENT_FORMS;
	case E2BIG:
		return "that is over 512 events, or over 1023 characters";
	default:
		return strerror(error);
	}
}

static bool matches(const char *pattern, const char *event)
{
	const char *colon = strchrnul(event, ':');

	if (strchr(pattern, ':'))
		return !fnmatch(pattern, event, FNM_CASEFOLD);
	return !fnmatch(intern("%s:*", pattern), event, FNM_CASEFOLD) ||
	       (*colon && !fnmatch(pattern, colon + 1, FNM_CASEFOLD));
}

static bool records(const struct perfbuf_log *log, const char *pattern)
{
	for (size_t i = 0; i < log->nr_buffers; i++)
		for (size_t j = 0; j < log->buffers[i]->nr_events; j++)
			if (matches(pattern, log->buffers[i]->events[j]->name))
				return true;
	return false;
}

/* The kernel takes any name, as it may be a module's. More likely it is mistyped. */
static void report_unmatched(char *list)
{
	struct perfbuf_log *log = perfbuf_mount() ? NULL : log_open(PERFBUF_MOUNT_POINT "/events");
	char *pattern;

	for (char *slash = list; (slash = strchr(slash, '/'));)
		*slash = ':';
	while (log && (pattern = strsep(&list, ", \t\r\n")))
		if (*pattern && strcasecmp(pattern, "default") &&
		    strncasecmp(pattern, "cpu-clock", strlen("cpu-clock")) &&
		    !records(log, pattern))
			pr_warn("events: no tracepoint matches %s yet; a module may bring one",
				pattern);
	perfbuf_log_close(log);
}

static const char *size_in_force(void)
{
	char *now __free(free) = read_text(PARAMETER);

	return now && strcmp(now, "0") ? intern("%.*s", (int)strcspn(now, ","), now) :
					 EVENTS_DEFAULT_SIZE;
}

static void spare_incident(void)
{
	struct perfbuf_log *log = perfbuf_mount() ? NULL : log_open(PERFBUF_MOUNT_POINT "/events");

	if (log && log_frozen_by(log))
		die("events is frozen, and to replace it would lose that incident; %s",
		    "see 'perfbuf show incident', then rearm it with 'perfbuf start events'");
	perfbuf_log_close(log);
}

void configure_events(const char *wanted, char **events, size_t nr)
{
	const char *size = wanted ?: size_in_force();
	char *line = xstrdup(size);
	int fd;

	if (*size != '0')
		spare_incident();

	for (size_t i = 0; i < nr; i++) {
		char *shorter __free(free) = line;

		line = xasprintf("%s,%s", shorter, events[i]);
	}
	fd = open(PARAMETER, O_WRONLY | O_CLOEXEC);
	if (fd < 0 || write(fd, line, strlen(line)) < 0)
		die("cannot start events with %s: %s", line, explain(errno));
	close(fd);
	report_unmatched(line + strlen(size));
	free(line);
	finish(true);
}
