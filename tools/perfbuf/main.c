// SPDX-License-Identifier: GPL-2.0
/* Choosing the verb. */
#include <sys/resource.h>

#include "cmd/cmd.h"

#define VERSION		"0.2"

static const struct command *const commands[] = {
	&list_command,
	&show_command,
	&save_command,
	&run_command,
	&stop_command,
	&start_command,
	&health_command,
	&archive_command,
	&journal_command,
	NULL
};

static void __noreturn print_version(void)
{
	printf("perfbuf %s (image format %d)\n", VERSION, PERF_BUFFER_VERSION);
	exit(fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS);
}

static void die_of_no_memory(void)
{
	die("out of memory");
}

/* A log has several files for each CPU. */
static void allow_many_files(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

int main(int argc, char **argv)
{
	const struct command *const *command = commands;

	out_of_memory = die_of_no_memory;
	set_command(NULL, commands);
	if (argc < 2)
		usage_error("a command is missing");
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
		print_help();
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V") || !strcmp(argv[1], "version"))
		print_version();
	while (*command && strcmp(argv[1], (*command)->name))
		command++;
	if (!*command)
		usage_error("unknown command '%s'", argv[1]);

	set_command(*command, commands);
	/* The command that "run" starts must not inherit a limit of ours. */
	if (strcmp(argv[1], "run"))
		allow_many_files();
	(*command)->run(argc - 1, argv + 1);
}
