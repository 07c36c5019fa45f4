// SPDX-License-Identifier: GPL-2.0
/* perfbuf start: let a log go on, or set up the Intel PT recorder or the log of events. */
#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include "cmd/control.h"
#include "cmd/start_events.h"
#include "util/parse.h"

#define PT_PARAMETER	"/sys/module/perfbuf/parameters/pt"
#define PT_LOG		PERFBUF_MOUNT_POINT "/pt"
#define PT_CAPS		"/sys/bus/event_source/devices/intel_pt/caps"

/* In the syntax of the boot parameter, after the size. */
struct settings {
	const char **list;
	size_t nr;
};

static void set(struct settings *settings, const char *setting)
{
	*append(settings->list, settings->nr) = setting;
}

static void set_cpus(struct settings *settings, char *list)
{
	if (!cpu_list_valid(list))
		usage_error("--cpus: '%s' is not a list such as 0,2-3", list);
	while (list)
		set(settings, xasprintf("cpus=%s", strsep(&list, ",")));
}

static void set_value(struct settings *settings, const char *name, const char *value)
{
	if (!*value || strpbrk(value, ", \t\n"))
		usage_error("--%s: bad value '%s'", name, value);
	set(settings, xasprintf("%s=%s", name, value));
}

static bool exceeds_one_block(unsigned long long bytes)
{
	char *several __free(free) = read_text(PT_CAPS "/topa_multiple_entries");

	return bytes > 4 << 20 && several && !strcmp(several, "0");
}

static const char *explain(int error, unsigned long long bytes, bool had_log)
{
	if (error == ENOMEM && exceeds_one_block(bytes))
		return "this CPU needs one block of memory for a trace, which can have 4M at most";

	switch (error) {
	case ENOENT:
		return "this kernel has no Intel PT recorder";
	case ENODEV:
		return "this CPU has no Intel PT";
	case EINVAL:
		return "the kernel refuses this size; the most is 1G";
	case EBUSY:
		return had_log ? "another user has Intel PT" :
		       "another user has Intel PT; recording will start when it is free";
	default:
		return strerror(error);
	}
}

/* The parameter reads back as the settings that the kernel took. */
static void report_ignored(struct settings *settings, int fd, unsigned long long wanted)
{
	char accepted[4096 + 2];
	unsigned long long given;
	ssize_t size = pread(fd, accepted, sizeof(accepted) - 2, 0);

	if (size < 0)
		die("%s: %s", PT_PARAMETER, strerror(errno));
	accepted[size] = '\0';
	memcpy(accepted + strcspn(accepted, "\n"), ",", 2);
	for (size_t i = 0; i < settings->nr; i++) {
		char *field = xasprintf(",%s,", settings->list[i]);

		if (!strstr(accepted, field))
			pr_warn("pt: the kernel ignored %s; its log says why", settings->list[i]);
		free(field);
	}
	accepted[strcspn(accepted, ",")] = '\0';
	if (parse_size(accepted, &given) && given < wanted)
		pr_warn("pt: perfbuf.mem= has room for %s a CPU only; --no-survive gives the full size",
			accepted);
}

/* In the largest unit that is exact */
static char *size_setting(unsigned long long bytes)
{
	static const char * const units[] = { "", "K", "M", "G" };
	size_t unit = 0;

	for (; bytes && !(bytes % 1024) && unit + 1 < ARRAY_SIZE(units); unit++)
		bytes /= 1024;
	return xasprintf("%llu%s", bytes, units[unit]);
}

/* While the recorder has yet to get the hardware, its log has only the other files. */
static bool has_trace(void)
{
	glob_t files;

	if (perfbuf_mount() || glob(PT_LOG "/cpu*[0-9]", GLOB_NOSORT, NULL, &files))
		return false;
	globfree(&files);
	return true;
}

static void __noreturn configure_pt(struct settings *settings, unsigned long long bytes)
{
	bool had_log = has_trace();
	char *line = size_setting(bytes);
	int fd;

	for (size_t i = 0; i < settings->nr; i++) {
		char *longer = xasprintf("%s,%s", line, settings->list[i]);

		free(line);
		line = longer;
	}
	fd = open(PT_PARAMETER, O_RDWR | O_CLOEXEC);
	if (fd < 0 || write(fd, line, strlen(line)) < 0)
		die("cannot start pt with %s: %s%s", line, explain(errno, bytes, had_log),
		    had_log ? "; the old log is kept" : "");
	report_ignored(settings, fd, bytes);
	close(fd);
	free(line);
	finish(true);
}

static bool is_missing(const char *log)
{
	return !perfbuf_mount() && access(log, F_OK) && errno == ENOENT;
}

static void start_log(int argc, char **argv)
{
	static const struct option options[] = {
		{ "size",	required_argument,	NULL, 's' },
		{ "event",	required_argument,	NULL, 'e' },
		{ "cpus",	required_argument,	NULL, 'C' },
		{ "kernel",	no_argument,		NULL, 'k' },
		{ "user",	no_argument,		NULL, 'u' },
		{ "mtc",	required_argument,	NULL, 'm' },
		{ "no-mtc",	no_argument,		NULL, 'M' },
		{ "cyc",	no_argument,		NULL, 'y' },
		{ "psb",	required_argument,	NULL, 'p' },
		{ "filter",	required_argument,	NULL, 'f' },
		{ "no-survive",	no_argument,		NULL, 'S' },
		{ "help",	no_argument,		NULL, 'h' },
		{}
	};
	const char *name, *size = NULL;
	struct settings settings = {};
	unsigned long long bytes;
	char **events = NULL;
	size_t nr_events = 0;
	bool is_events;
	int option;

	while ((option = next_option(argc, argv, "e:", options)) != -1) {
		if (option == 's')
			size = optarg;
		else if (option == 'e')
			*append(events, nr_events) = optarg;
		else if (option == 'C')
			set_cpus(&settings, optarg);
		else if (option == 'm' && is_off(optarg))
			set(&settings, "nomtc");
		else if (option == 'm' || option == 'p')
			set_value(&settings, option == 'm' ? "mtc" : "psb", optarg);
		else if (option == 'f')
			set_value(&settings, "filter", optarg);
		else
			set(&settings, option == 'k' ? "kernel" : option == 'u' ? "user" :
			    option == 'y' ? "cyc" : option == 'S' ? "nosurvive" : "nomtc");
	}
	name = only_operand(argc, argv, "NAME");

	is_events = !strcmp(name, "events");
	if ((settings.nr || (size && !is_events)) && strcmp(name, "pt"))
		usage_error(is_events ? "events takes only --size and --event" :
					"only pt and events take options");
	if (nr_events && !is_events)
		usage_error("only events takes --event");
	if (size && !parse_size(size, &bytes))
		usage_error("--size: '%s' is not a size such as 512K or 4M, or off", size);
	if (size && !bytes && settings.nr + nr_events)
		usage_error("--size %s removes the log, and takes no other option", size);
	if (is_events && (size || nr_events || is_missing(PERFBUF_MOUNT_POINT "/events")))
		configure_events(size ? size_setting(bytes) : NULL, events, nr_events);
	if (size)
		configure_pt(&settings, bytes);
	if (settings.nr)
		usage_error("these options replace the log, and need --size");
	if (!strcmp(name, "pt") && is_missing(PT_LOG))
		die("there is no log pt yet; it needs --size, as in 'perfbuf start pt --size 1M'");
	finish(control_log(name, PERF_BUFFER_IOC_START));
}

const struct command start_command = {
	.name = "start",
	.synopsis = "NAME | pt --size SIZE [OPTION...] | events [--size SIZE] [-e EVENT...]",
	.help = "Let a log that is stopped or frozen go on. With options, replace pt or events.\n"
		"  --size SIZE       for each CPU, such as 512K or 4M; off removes the log\n"
		"For events, which is also made if it is not there, with " EVENTS_DEFAULT_SIZE ":\n"
		"  -e, --event LIST  tracepoints such as 'sched:*', cpu-clock[=HZ] or default\n"
		"For pt:\n"
		"  --cpus LIST       on these CPUs only, such as 0,2-3\n"
		"  --kernel, --user  trace these modes; the default is --kernel\n"
		"  --mtc N           the period of timing packets; --no-mtc for none\n"
		"  --cyc             cycle counts\n"
		"  --psb N           a synchronisation point every 2^(11+N) bytes\n"
		"  --filter RANGE    only SYMBOL or 0xSTART-0xEND; may be repeated\n"
		"  --no-survive      keep the full size, and stay out of the RAM of perfbuf.mem=\n",
	.run = start_log,
};
