// SPDX-License-Identifier: GPL-2.0
/* perfbuf run: give each thread of a process a buffer; or of a command, and become that. */
#include <limits.h>
#include <unistd.h>

#include "cmd/run_advice.h"
#include "cmd/run_attach.h"
#include "util/parse.h"

#define DEFAULT_EVENT	"intel_pt//u"
#define DEFAULT_SIZE	(128 << 10)
#define MAX_SIZE	(1024 << 20)

/* As from a shell. */
#define EXIT_NOT_EXECUTABLE	126
#define EXIT_NOT_FOUND		127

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
		{ "pinned",	no_argument,		NULL, 'P' },
		{ "pid",	required_argument,	NULL, 'p' },
		{ "help",	no_argument,		NULL, 'h' },
		{}
	};
	struct run_events events = { .size = DEFAULT_SIZE };
	unsigned long long pid = 0;
	int option, error;

	while (at_option(argc, argv) && (option = next_option(argc, argv, "e:p:", options)) != -1) {
		events.pinned |= option == 'P';
		if (option == 'e')
			add_events(&events, must(strdup(optarg)));
		if (option == 's')
			events.size = ring_size(optarg);
		if (option == 'p' && (pid || !parse_number(optarg, INT_MAX, &pid) || !pid))
			usage_error("-p takes the number of one process, not '%s'", optarg);
	}
	if (pid && optind < argc)
		usage_error("-p and COMMAND exclude each other");
	if (!pid && optind == argc)
		usage_error("COMMAND is missing");

	parse_events(&events);
	if (pid)
		attach_to_process(&events, pid);
	else
		attach_to_self(&events);
	for (size_t i = 0; i < events.nr; i++)
		warn_of_event(&events.list[i]);
	warn_of_no_core(pid);
	if (pid)
		finish(true);

	execvp(argv[optind], argv + optind);
	error = errno;
	pr_warn("%s: %s", argv[optind], strerror(error));
	exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE);
}

const struct command run_command = {
	.name = "run",
	.synopsis = "[-e EVENT]... [--size SIZE] [--pinned] {-p PID | -- COMMAND [ARGUMENT...]}",
	.help = "Run COMMAND with a buffer on each of its threads, and on those of its children.\n"
		"A core dump then holds the buffers; read it with 'perfbuf show'.\n"
		"  -p, --pid PID      trace a process that is running, until 'perfbuf stop PID'\n"
		"  -e, --event EVENT  as for perf record, such as intel_bts//u, page-faults or\n"
		"                     raw_syscalls:sys_enter; the default is " DEFAULT_EVENT "\n"
		"  --size SIZE        of each thread's ring; the default is 128K\n"
		"  --pinned           never let a buffer be paged out\n",
	.run = run,
};
