// SPDX-License-Identifier: GPL-2.0
#include "cmd/cmd.h"
#include "util/out.h"

static struct {
	const struct command *current, *const *all;
} commands;

void set_command(const struct command *current, const struct command *const *all)
{
	commands.current = current;
	commands.all = all;
}

static void __noreturn fail(int status)
{
	exit(commands.current && commands.current->trouble ? commands.current->trouble : status);
}

void finish(bool good)
{
	exit(out_flush() && good ? EXIT_SUCCESS : EXIT_FAILURE);
}

void die(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	pr_vwarn(format, args);
	va_end(args);
	fail(EXIT_FAILURE);
}

static void print_synopsis(FILE *file)
{
	const char *lead = "usage:";

	for (const struct command *const *command = commands.all; *command; command++) {
		if (commands.current && commands.current != *command)
			continue;
		fprintf(file, "%6s perfbuf %s %s\n", lead, (*command)->name, (*command)->synopsis);
		lead = "";
	}
}

void usage_error(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (format)
		pr_vwarn(format, args);
	va_end(args);
	print_synopsis(stderr);
	fail(EXIT_USAGE);
}

void print_help(void)
{
	print_synopsis(stdout);
	printf("\n%s", commands.current ? commands.current->help :
	       "SOURCE is the name of a log in " PERFBUF_MOUNT_POINT ", a log's directory,\n"
	       "a copy of it, one buffer, last-boot, incident, archive, a memory dump such\n"
	       "as /proc/vmcore, a core, or the PID of a running process. A file may be\n"
	       "compressed, and - is standard input.\n"
	       "See 'perfbuf COMMAND --help', 'perfbuf --version' and perfbuf(1).\n");
	exit(fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS);
}

int next_option(int argc, char **argv, const char *letters, const struct option *options)
{
	char all[32];
	int option;

	snprintf(all, sizeof(all), ":h%s", letters);
	option = getopt_long(argc, argv, all, options, NULL);
	if (option == 'h')
		print_help();
	if (option == ':')
		usage_error("%s needs a value", argv[optind - 1]);
	if (option == '?' && optopt && strncmp(argv[optind - 1], "--", 2))
		usage_error("bad option -%c", optopt);
	if (option == '?')
		usage_error("bad option %s", argv[optind - 1]);
	return option;
}

const char *only_operand(int argc, char **argv, const char *what)
{
	if (optind + 1 < argc)
		usage_error("unexpected argument '%s'", argv[optind + 1]);
	if (optind < argc && !*argv[optind])
		usage_error("the argument is empty");
	if (optind == argc && what)
		usage_error("%s is missing", what);
	return argv[optind];
}
