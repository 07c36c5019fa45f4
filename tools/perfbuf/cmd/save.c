// SPDX-License-Identifier: GPL-2.0
/* perfbuf save: a log as a perf.data file. */
#include <signal.h>

#include "cmd/code.h"
#include "cmd/source.h"
#include "export/perf.h"
#include "export/raw.h"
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

static void save(int argc, char **argv)
{
	static const struct option options[] = {
		{ "output",	required_argument,	NULL, 'o' },
		{ "aux",	no_argument,		NULL, 'a' },
		{ "help",	no_argument,		NULL, 'h' },
		{ "log",	required_argument,	NULL, 'l' },
		{ "tid",	required_argument,	NULL, 't' },
		{ "symfs",	required_argument,	NULL, 'y' },
		{ "vmlinux",	required_argument,	NULL, 'k' },
		{ "modules",	required_argument,	NULL, 'm' },
		{}
	};
	struct code_options code = {};
	struct perfbuf_log *log;
	const char *path = NULL;
	struct logs logs = {};
	bool aux = false, good;
	int option;

	while ((option = next_option(argc, argv, "o:", options)) != -1) {
		aux |= option == 'a';
		if (option == 'o')
			path = optarg;
		take_source_option(&logs.request, option);
		take_code_option(&code, option);
	}
	take_source_operands(&logs.request, argc, argv, true);
	if (!path || !*path)
		usage_error("-o FILE is missing");
	if (!strcmp(path, "-"))
		usage_error("-o takes a file, not standard output");

	if (!logs_open(&logs))
		exit_unopened(&logs);
	spare_inputs(&logs, &code);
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
	.synopsis = "SOURCE -o FILE [--log NAME] [--aux] [OPTION...]",
	.help = "Write a log as a perf.data file. For a trace of the kernel, FILE is a directory\n"
		"that also holds the kernel's text; 'perf script -i FILE' reads either.\n"
		"For a core or a process, FILE.code gets the vdso and generated code.\n"
		"  -o, --output FILE   mode 0600; it appears when it is complete\n"
		"  --aux               only the bytes of one buffer's AUX ring, oldest first\n"
		SOURCE_OPTIONS_HELP CODE_OPTIONS_HELP,
	.run = save,
};
