// SPDX-License-Identifier: GPL-2.0
/* perfbuf run: give each thread of a command a buffer, and become that command. */
#include <sys/ioctl.h>
#include <unistd.h>

#include "cmd/run_advice.h"
#include "util/parse.h"

#define DEFAULT_EVENT	"intel_pt//u"
#define DEFAULT_SIZE	(128 << 10)
#define MAX_SIZE	(1024 << 20)

/* As from a shell. */
#define EXIT_NOT_EXECUTABLE	126
#define EXIT_NOT_FOUND		127

struct run_events {
	struct run_event *list;
	size_t nr;
};

static __u64 ring_size(const char *text)
{
	__u64 size = getpagesize();
	unsigned long long bytes;

	if (!parse_size(text, &bytes) || !bytes || bytes > MAX_SIZE)
		usage_error("--size: '%s' is not a size such as 128K or 4M, up to 1G", text);
	while (size < bytes)
		size *= 2;
	return size;
}

/* A pageable buffer takes records again only when its thread is back in user mode. */
static bool detach_pageable(const struct run_event *event, struct perf_event_detach detach)
{
	if (!event->attr.exclude_kernel || event->after_sleep)
		return false;

	detach.flags |= PERF_DETACH_PAGEABLE;
	if (!ioctl(event->fd, PERF_EVENT_IOC_DETACH, &detach))
		return true;
	if (errno != EINVAL && errno != EOPNOTSUPP)
		die_detaching(event, &detach, errno);
	return false;
}

static void open_event(struct run_event *event)
{
	event->attr.disabled = 1;
	event->attr.enable_on_exec = 1;
	event->attr.inherit = 1;
	event->attr.write_backward = 1;
	event->attr.sample_id_all = 1;

	if (event->kind == RUN_INTEL_PT)
		check_recorder();
	event->fd = open_on_self(&event->attr);
	if (event->fd < 0)
		die_opening(event, errno);
}

static void detach_event(const struct run_event *event, __u64 size, bool pinned)
{
	struct perf_event_detach detach = {
		.size = sizeof(detach),
		.flags = PERF_DETACH_THREADS,
		.data_size = has_aux(event) ? (__u64)getpagesize() : size,
		.aux_size = has_aux(event) ? size : 0,
	};

	if ((pinned || !detach_pageable(event, detach)) &&
	    ioctl(event->fd, PERF_EVENT_IOC_DETACH, &detach))
		die_detaching(event, &detach, errno);
	close(event->fd);
}

static void add_events(struct run_events *events, char *list)
{
	while (list)
		append(events->list, events->nr)->text = next_event(&list);
}

static void parse_events(struct run_events *events)
{
	bool traced = false;

	if (!events->nr)
		append(events->list, events->nr)->text = DEFAULT_EVENT;
	for (size_t i = 0; i < events->nr; i++) {
		parse_event(&events->list[i], events->list[i].text);
		if (traced && has_aux(&events->list[i]))
			usage_error("%s: a thread can have only one trace", events->list[i].text);
		traced |= has_aux(&events->list[i]);
	}
}

/* The options end at the command, with or without "--". */
static bool at_option(int argc, char **argv)
{
	return optind < argc && argv[optind][0] == '-' && argv[optind][1];
}

static void run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "event",	required_argument,	NULL, 'e' },
		{ "size",	required_argument,	NULL, 's' },
		{ "pinned",	no_argument,		NULL, 'p' },
		{ "help",	no_argument,		NULL, 'h' },
		{}
	};
	struct run_events events = {};
	__u64 size = DEFAULT_SIZE;
	bool pinned = false;
	int option, error;

	while (at_option(argc, argv) && (option = next_option(argc, argv, "e:", options)) != -1) {
		if (option == 'e')
			add_events(&events, must(strdup(optarg)));
		else if (option == 's')
			size = ring_size(optarg);
		else
			pinned = true;
	}
	if (optind == argc)
		usage_error("COMMAND is missing");

	parse_events(&events);
	for (size_t i = 0; i < events.nr; i++)
		open_event(&events.list[i]);
	for (size_t i = 0; i < events.nr; i++) {
		detach_event(&events.list[i], size, pinned);
		warn_of_event(&events.list[i]);
	}
	warn_of_no_core();

	execvp(argv[optind], argv + optind);
	error = errno;
	pr_warn("%s: %s", argv[optind], strerror(error));
	exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE);
}

const struct command run_command = {
	.name = "run",
	.synopsis = "[-e EVENT]... [--size SIZE] [--pinned] -- COMMAND [ARGUMENT...]",
	.help = "Run COMMAND with a buffer on each of its threads, and on those of its children.\n"
		"A core dump then holds the buffers; read it with 'perfbuf show'.\n"
		"  -e, --event EVENT  as for perf record, such as intel_bts//u, page-faults or\n"
		"                     raw_syscalls:sys_enter; the default is " DEFAULT_EVENT "\n"
		"  --size SIZE        of each thread's ring; the default is 128K\n"
		"  --pinned           never let a buffer be paged out\n",
	.run = run,
};
