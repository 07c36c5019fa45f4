// SPDX-License-Identifier: GPL-2.0
/* perfbuf save: a log as a perf.data file, or logs as a timeline. */
#include <signal.h>

#include "cmd/code.h"
#include "cmd/source.h"
#include "export/perf.h"
#include "export/raw.h"
#include "export/timeline.h"
#include "source/boot.h"
#include "view/missing.h"

/* Static, so that it is cleaned up however the program ends */
static struct output output = { .layout = &perf_layout };

static void clean_up(void)
{
	output_clean_up(&output);
}

static void on_signal(int number)
{
	clean_up();
	signal(number, SIG_DFL);
	raise(number);
}

static void clean_up_at_end(void)
{
	static const int signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM };

	atexit(clean_up);
	signal(SIGXFSZ, SIG_IGN);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		if (signal(signals[i], on_signal) == SIG_IGN)
			signal(signals[i], SIG_IGN);
}

/* A file holds one log. A trace is what cannot be had in full from "show". */
static struct perfbuf_log *choose_log(const struct logs *logs)
{
	char *names __free(free) = logs_names(logs);
	static const char * const preferred[] = { "pt", "mce" };
	const char *source = logs->request.argument;

	if (logs->nr == 1)
		return logs->list[0].log;
	for (size_t i = 0; i < ARRAY_SIZE(preferred); i++) {
		for (size_t j = 0; j < logs->nr; j++) {
			if (strcmp(logs->list[j].name, preferred[i]) ||
			    (logs->list[j].log->nr_stand_ins && !logs->list[j].log->nr_buffers))
				continue;
			pr_warn("%s: saving only %s; --log chooses from: %s", source, preferred[i],
				names);
			return logs->list[j].log;
		}
	}
	die("%s: several logs; --log chooses from: %s", source, names);
}

static void spare_file(const struct perfbuf_log *log, const char *name)
{
	char *path __free(free) = log_path_of(log, name);

	output_spare(&output, path);
}

/* A file in a log's directory may be a link to one elsewhere. */
static void spare_log(const struct perfbuf_log *log)
{
	output_spare(&output, log->path);
	for (size_t i = 0; i < log->nr_buffers; i++)
		spare_file(log, log->buffers[i]->name);
	for (size_t i = 0; i < log->nr_problems; i++)
		spare_file(log, log->problems[i].name);
}

static void spare_inputs(const struct logs *logs, const struct code_options *code)
{
	output_spare(&output, logs->path);
	for (size_t i = 0; i < logs->parts.nr_files; i++)
		output_spare(&output, logs->parts.files[i].path);
	for (size_t i = 0; i < logs->nr; i++)
		spare_log(logs->list[i].log);
	if (code->vmlinux)
		output_spare(&output, code->vmlinux);
}

static bool save_log(struct perfbuf_log *log, const struct code_options *code, const char *path)
{
	struct recording recording;
	bool good = recording_open(&recording, log, NULL, code) &&
		    export_perf(&recording, &output, path) &&
		    !(recording.process.lacking && has_branches(log));

	recording_close(&recording);
	return good;
}

static bool save_timeline(const struct logs *logs, const struct timeline_options *options,
			  const char *path)
{
	char *names __free(free) = logs_names(logs);
	bool whole = !logs->failed;
	struct story story;

	story_gather(&story, logs);
	for (size_t i = 0; i < logs->nr && logs->nr > story.nr_logs; i++) {
		const char *name = logs->list[i].name;

		if (is_incident(name) && !strcmp(basename(name), "faults"))
			pr_warn("%s: %.*s is left out; name it for a timeline of its own",
				logs->path, (int)strcspn(name, "/"), name);
	}
	for (size_t i = 0; i < story.nr_logs; i++)
		whole &= log_check(story.logs[i]) && log_is_whole(story.logs[i]);
	if (!story.nr_logs)
		die("%s: a timeline is of one boot; name it, or choose with --log from: %s",
		    logs->request.argument, names);
	clean_up_at_end();
	return story.boot && export_timeline(&story, options, &output, path) && whole;
}

static bool is_timeline(const char *format)
{
	if (strcasecmp(format, "timeline") && strcasecmp(format, "perf"))
		usage_error("--format: '%s' is not perf or timeline", format);
	return !strcasecmp(format, "timeline");
}

static void save(int argc, char **argv)
{
	static const struct option options[] = {
		{ "output",	required_argument,	NULL, 'o' },
		{ "aux",	no_argument,		NULL, 'a' },
		{ "format",	required_argument,	NULL, 'F' },
		{ "since",	required_argument,	NULL, 's' },
		{ "cpu",	required_argument,	NULL, 'C' },
		{ "help",	no_argument,		NULL, 'h' },
		{ "log",	required_argument,	NULL, 'l' },
		{ "tid",	required_argument,	NULL, 't' },
		{ "symfs",	required_argument,	NULL, 'y' },
		{ "vmlinux",	required_argument,	NULL, 'k' },
		{ "modules",	required_argument,	NULL, 'm' },
		{}
	};
	struct code_options code = {};
	struct timeline_options part = { .code = &code };
	struct perfbuf_log *log;
	const char *path = NULL;
	struct logs logs = {};
	bool aux = false, timeline = false, good;
	int option;

	while ((option = next_option(argc, argv, "o:", options)) != -1) {
		aux |= option == 'a';
		if (option == 'o')
			path = optarg;
		if (option == 'F')
			timeline = is_timeline(optarg);
		if (option == 's')
			part.since = since_option(optarg) ?: 1;
		if (option == 'C')
			part.cpus = cpus_option(optarg);
		take_source_option(&logs.request, option);
		take_code_option(&code, option);
	}
	take_source_operands(&logs.request, argc, argv, true);
	if (!path || !*path)
		usage_error("-o FILE is missing");
	if (!strcmp(path, "-"))
		usage_error("-o takes a file, not standard output");
	if (timeline ? aux : part.since || part.cpus)
		usage_error(aux && timeline ? "--aux and --format timeline exclude each other" :
					      "--since and --cpu are for --format timeline");

	if (!logs_open(&logs))
		exit_unopened(&logs);
	check_cpus(&logs, part.cpus);
	spare_inputs(&logs, &code);
	if (timeline)
		finish(save_timeline(&logs, &part, path));
	log = choose_log(&logs);
	if (log->process)
		warn_of_missing(log->process);
	clean_up_at_end();
	good = log_check(log) &&
	       (aux ? export_aux(log, &output, path) : save_log(log, &code, path));
	finish(good && !logs.failed && log_is_whole(log));
}

const struct command save_command = {
	.name = "save",
	.synopsis = "SOURCE -o FILE [--format perf|timeline] [OPTION...]",
	.help = "Write a log as a perf.data file. For a trace of the kernel, FILE is a directory\n"
		"that also holds the kernel's text; 'perf script -i FILE' reads either.\n"
		"For a core or a process, FILE.code gets the vdso and generated code.\n"
		"  -o, --output FILE   mode 0600; it appears when it is complete\n"
		"  --aux               only the bytes of one buffer's AUX ring, oldest first\n"
		"  --format timeline   all logs of a boot as JSON for Perfetto or speedscope\n"
		"  --since TIME        of a timeline, only what is as new as this\n"
		"  --cpu LIST          of a timeline, only these CPUs, such as 0,2-3\n"
		SOURCE_OPTIONS_HELP CODE_OPTIONS_HELP,
	.run = save,
};
