// SPDX-License-Identifier: GPL-2.0
/* perfbuf show: its options, and which logs it shows in what order. */
#include "cmd/code.h"
#include "cmd/show.h"
#include "source/boot.h"
#include "util/parse.h"
#include "view/fault.h"
#include "view/traces.h"
#include "view/verdict.h"

#define LAST_DEFAULT	20
#define LAST_MAX	100000

static bool show_traces(const struct show *show, struct perfbuf_log *log)
{
	struct traces_view traces;
	bool good = traces_view_open(&traces, log, show->cpus, &show->code, show->last);

	if (good)
		traces_view_print(&traces, -1);
	return traces_view_close(&traces) && good;
}

static bool finish_log(struct show *show)
{
	struct perfbuf_log *log = show->now->log;

	if (log_frozen_by(log) && !show->summary && !show->severity) {
		print_heading(show);
		print_freeze(log_frozen_by(log));
	}
	point_at_aux(show);
	if (show->last && !show->follow && has_branches(log) && !show_traces(show, log))
		return false;
	return log_is_whole(log);
}

/* Show what the log has now. If it is to be followed, follow_logs() finishes it. */
static bool show_log(struct show *show)
{
	struct shown *now = show->now;
	struct perfbuf_log *log = now->log;
	bool follow = show->follow && log->live;

	if (log->process)
		return show_threads(show, log);
	show_stand_ins(show);
	if (!log_check(log))
		return log->nr_stand_ins && !log->nr_problems;
	if (!log_has_kind(log, PERFBUF_MCE) && log_has_kind(log, PERFBUF_MCE_IP)) {
		pr_warn("%s: only addresses; they are shown with their log", log->path);
		return false;
	}
	now->stream = must(perfbuf_stream_new(log, NULL));
	if (show->cursor_path) {
		now->cursor = cursor_load(show->cursor_path, log, now->stream);
		if (!now->cursor)
			finish(false);
	}
	if (follow) {
		show->follower = show->follower ?: follow_start(true);
		if (!show->follower || !follow_add(show->follower, log, now))
			finish(false);
	}
	show_news(show);
	return follow || finish_log(show);
}

static bool follow_logs(struct show *show)
{
	bool whole = true, ended;
	void *next;

	while (out_flush() && follow_wait(show->follower, &next, &ended)) {
		if (!next)
			return whole;
		show->now = next;
		show_news(show);
		if (ended)
			whole &= finish_log(show);
	}
	return false;
}

static bool is_of_last_boot(const struct shown *shown)
{
	return starts_with(shown->name, LAST_BOOT "/");
}

/* One summary is of all logs, but that the last boot has its own beside the running one's. */
static bool summarize(struct show *show, struct shown *all, size_t nr)
{
	bool good = true, several = false;

	for (size_t i = 0; i < nr; i++)
		several |= is_of_last_boot(&all[i]) != is_of_last_boot(&all[0]);
	show->several = several;
	for (int last_boot = 1; last_boot >= 0; last_boot--) {
		show->now = NULL;
		for (size_t i = 0; i < nr; i++) {
			bool first = !show->now;

			if (is_of_last_boot(&all[i]) != last_boot)
				continue;
			show->now = &all[i];
			if (first)
				print_heading(show);
			good &= show_log(show);
		}
		if (show->now) {
			summary_print(&show->counts);
			checkpoint(show->now);
		}
	}
	return good;
}

/* In text, the other logs of an archive's boots give way to a line for each boot. */
static bool is_brief(const struct show *show, const struct logs *logs)
{
	return !json_output && !show->all && !logs->request.log && !show->summary &&
	       !show->severity;
}

static bool wants_only_errors(const struct show *show, const struct logs *logs, const char *name)
{
	if (is_brief(show, logs) && is_archived(name))
		return true;
	return show->summary || show->severity;
}

/* Returns how many of @logs are to be shown. */
static size_t choose_logs(struct show *show, const struct logs *logs, struct shown *all)
{
	size_t nr = 0;

	for (size_t i = 0; i < logs->nr; i++) {
		struct perfbuf_log *log = logs->list[i].log;

		if (wants_only_errors(show, logs, logs->list[i].name) &&
		    log->nr_buffers + log->nr_stand_ins &&
		    !log_has_kind(log, PERFBUF_MCE) && !log_has_kind(log, PERFBUF_RAS))
			continue;
		all[nr++] = (struct shown){ .name = logs->list[i].name, .log = log };
		sample_printer_add_log(show->samples, log);
		witnesses_add(&show->witnesses, log);
	}
	witnesses_add_siblings(&show->witnesses);
	show->witnesses.following = show->follow;
	return nr;
}

static void __noreturn show_logs(struct show *show, struct logs *logs)
{
	const char *source = logs->request.argument;
	struct shown *all = xcalloc(logs->nr, sizeof(*all));
	size_t nr = choose_logs(show, logs, all);
	bool good = !logs->failed;

	show->several = logs->nr > 1;
	if (show->several && show->cursor_path)
		die("%s: --cursor is for one log; --log chooses from: %s", source,
		    logs_names(logs));
	if (!nr && (show->summary || show->severity))
		die("%s: %s is for hardware errors", source,
		    show->summary ? "--summary" : "--severity");
	if (show->summary)
		finish(summarize(show, all, nr) && good);

	for (show->now = all; show->now < all + nr; show->now++) {
		/* Most boots of an archive have nothing to show. */
		if (!is_boot_directory(show->now->name))
			print_heading(show);
		good &= show_log(show);
	}
	if (is_brief(show, logs))
		good &= print_verdicts(logs);
	if (show->follower)
		good &= follow_logs(show);
	finish(good);
}

static enum severity severity_option(const char *text)
{
	for (enum severity severity = CORRECTED; severity < NR_SEVERITIES; severity++)
		if (!strcasecmp(text, severity_name(severity)))
			return severity;
	usage_error("--severity: '%s' is not corrected, deferred, uncorrected or fatal", text);
}

static void show_source(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json",	no_argument,		NULL, 'j' },
		{ "all",	no_argument,		NULL, 'a' },
		{ "follow",	no_argument,		NULL, 'f' },
		{ "summary",	no_argument,		NULL, 'S' },
		{ "cursor",	required_argument,	NULL, 'c' },
		{ "since",	required_argument,	NULL, 's' },
		{ "severity",	required_argument,	NULL, 'v' },
		{ "cpu",	required_argument,	NULL, 'C' },
		{ "last",	required_argument,	NULL, 'n' },
		{ "help",	no_argument,		NULL, 'h' },
		{ "log",	required_argument,	NULL, 'l' },
		{ "tid",	required_argument,	NULL, 't' },
		{ "symfs",	required_argument,	NULL, 'y' },
		{ "vmlinux",	required_argument,	NULL, 'k' },
		{ "modules",	required_argument,	NULL, 'm' },
		{}
	};
	struct show show = { .last = LAST_DEFAULT };
	struct logs logs = { .request.for_stacks = true };
	int option;

	show.samples = sample_printer_new(&show.code);
	while ((option = next_option(argc, argv, "afn:", options)) != -1) {
		json_output |= option == 'j';
		show.all |= option == 'a';
		show.follow |= option == 'f';
		show.summary |= option == 'S';
		if (option == 'c')
			show.cursor_path = optarg;
		if (option == 'n' && is_off(optarg))
			show.last = 0;
		else if (option == 'n' && !parse_number(optarg, LAST_MAX, &show.last))
			usage_error("--last: '%s' is not a number up to %d", optarg, LAST_MAX);
		if (option == 'C')
			show.cpus = cpus_option(optarg);
		if (option == 's')
			show.since = since_option(optarg);
		if (option == 'v')
			show.severity = severity_option(optarg);
		take_source_option(&logs.request, option);
		take_code_option(&show.code, option);
	}
	take_source_operands(&logs.request, argc, argv, true);
	if (show.summary && show.follow)
		usage_error("--summary and --follow exclude each other");
	if (!logs_open(&logs))
		exit_unopened(&logs);
	check_cpus(&logs, show.cpus);
	if (!show.summary && !show.severity && !show.follow && !show.cursor_path &&
	    has_story(&logs))
		show_story(&show, &logs);
	show_logs(&show, &logs);
}

const struct command show_command = {
	.name = "show",
	.synopsis = "SOURCE [--follow] [--json] [--summary] [OPTION...]",
	.help = "Print the records of a log, oldest first, with its losses and gaps.\n"
		"Tell how each Intel PT or BTS trace in it ends.\n"
		"For a core or a process, do so for each thread, with its stack and the cause.\n"
		"For last-boot, a dump or an incident, tell what happened: a verdict, the CPU\n"
		"at fault, the other CPUs and the last events.\n"
		"  -a, --all           in place of a story, every record; and traces to their end\n"
		"  -f, --follow        wait for more\n"
		"  --json              one object a line\n"
		"  --summary           count hardware errors by DIMM, device, CPU, bank and page\n"
		"  --severity LEVEL    only errors this grave or more: corrected, deferred,\n"
		"                      uncorrected or fatal\n"
		"  --cursor FILE       start where FILE says, and keep it up to date\n"
		"  --since TIME        such as '2024-05-01 13:00', 'today' or '2h ago'\n"
		"  --cpu LIST          of these CPUs only, such as 0,2-3\n"
		"  -n, --last N        branches of each trace; 20 by default, 0 to decode none\n"
		CODE_OPTIONS_HELP
		SOURCE_OPTIONS_HELP,
	.run = show_source,
};
