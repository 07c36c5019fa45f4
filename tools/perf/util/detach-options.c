// SPDX-License-Identifier: GPL-2.0
/* The options of perf record that --detach refuses. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <subcmd/parse-options.h>

#include "debug.h"
#include "detach.h"

#define NO_FILE		"no perf.data is written until 'perfbuf save'"
#define NO_PROCESS	"no perf process stays"
#define NO_SWITCH	NO_PROCESS "; use 'perfbuf stop' and 'perfbuf start'"
#define NO_SNAPSHOT	"the log keeps the AUX area, and 'perfbuf save' takes a snapshot"

static const struct {
	const char *name;
	const char *reason;
} refused[] = {
	{ "affinity",			NO_PROCESS },
	{ "aio",			NO_FILE },
	{ "aux-sample",			NO_SNAPSHOT },
	{ "buildid-all",		NO_FILE },
	{ "compression-level",		NO_FILE },
	{ "control",			NO_SWITCH },
	{ "debuginfod",			NO_FILE },
	{ "delay",			NO_SWITCH },
	{ "exclude-perf",		NO_PROCESS },
	{ "kcore",			NO_FILE },
	{ "max-size",			"-m sets the size of a log" },
	{ "mmap-flush",			NO_PROCESS },
	{ "no-buffering",		NO_PROCESS },
	{ "num-thread-synthesize",	NO_FILE },
	{ "off-cpu",			NO_PROCESS },
	{ "output",			NO_FILE },
	{ "proc-map-timeout",		NO_FILE },
	{ "realtime",			NO_PROCESS },
	{ "setup-filter",		"it records nothing" },
	{ "snapshot",			NO_SNAPSHOT },
	{ "stat",			NO_PROCESS },
	{ "switch-max-files",		NO_FILE },
	{ "switch-output",		NO_FILE },
	{ "switch-output-event",	NO_FILE },
	{ "synth",			NO_FILE },
	{ "tail-synthesize",		NO_FILE },
	{ "threads",			NO_PROCESS },
	{ "timestamp-boundary",		NO_FILE },
	{ "timestamp-filename",		NO_FILE },
};

struct check {
	const struct detach_opts	*detach;
	int				err;
};

static int check_option(const struct option *opt, const char *arg __maybe_unused, int unset)
{
	const char *name = opt->long_name ?: "", *reason = NULL;
	struct check *check = opt->value;

	for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
		if (!unset && !strcmp(name, refused[i].name))
			reason = refused[i].reason;
	}
	if (!strcmp(name, "overwrite") && !unset == check->detach->keep_oldest)
		reason = "a log overwrites unless it has --keep-oldest";
	if (!reason)
		return 0;

	pr_err("--%s%s", unset ? "no-" : "", name);
	if (opt->short_name)
		pr_err(" (-%c)", opt->short_name);
	pr_err(" cannot be used with --detach: %s.\n", reason);
	check->err = -EINVAL;
	return 0;
}

/*
 * The values do not tell what was asked for: some come from perfconfig, and some
 * equal the default. So parse again, with options that only check their names.
 */
static int check_options(const struct detach_opts *detach, int argc, const char **argv,
			 const struct option *options, const char * const usage[], int flags)
{
	struct check check = { .detach = detach };
	struct option *names;
	size_t nr = 0;

	while (options[nr].type != OPTION_END)
		nr++;
	names = memdup(options, (nr + 1) * sizeof(*options));
	if (!names)
		return -ENOMEM;

	for (struct option *opt = names; opt < names + nr; opt++) {
		opt->flags &= PARSE_OPT_NOARG | PARSE_OPT_OPTARG | PARSE_OPT_LASTARG_DEFAULT;
		if (opt->type < OPTION_STRING)
			opt->flags |= PARSE_OPT_NOARG;
		opt->type = OPTION_CALLBACK;
		opt->callback = check_option;
		opt->value = &check;
		opt->set = NULL;
	}

	parse_options(argc, argv, names, usage, flags);
	free(names);
	return check.err;
}

/* As parse_options(), for @options that fill in @detach; or a negative error. */
int detach__parse_options(struct detach_opts *detach, int argc, const char **argv,
			  const struct option *options, const char * const usage[], int flags)
{
	const char **copy = calloc(argc + 1, sizeof(*argv));
	int left, err = 0;

	if (!copy)
		return -ENOMEM;
	memcpy(copy, argv, argc * sizeof(*argv));

	left = parse_options(argc, argv, options, usage, flags);
	if (detach->name) {
		err = check_options(detach, argc, copy, options, usage, flags);
	} else if (detach->keep_oldest || detach->survive || detach->freeze) {
		pr_err("--%s needs --detach.\n",
		       detach->survive ? "survive" : detach->freeze ? "freeze" : "keep-oldest");
		err = -EINVAL;
	}

	free(copy);
	return err ?: left;
}
