// SPDX-License-Identifier: GPL-2.0
/* Choosing the verb, and what all verbs share: options, messages and memory. */
#include <stdarg.h>
#include <sys/resource.h>

#include "main.h"
#include "out.h"

extern const struct command *const __start_perfbuf_commands[], *const __stop_perfbuf_commands[];

#define VERSION		"0.2"

#define FIRST_COMMAND	__start_perfbuf_commands
#define COMMANDS_END	__stop_perfbuf_commands

static const struct command *current;

static void __printf(1, 0) say(const char *format, va_list args)
{
	char text[4096];

	vsnprintf(text, sizeof(text), format, args);
	out_message(text);
}

void pr_warn(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(format, args);
	va_end(args);
}

void die(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(format, args);
	va_end(args);
	exit(EXIT_FAILURE);
}

static void print_synopsis(FILE *file)
{
	const char *lead = "usage:";

	for (const struct command *const *command = FIRST_COMMAND; command < COMMANDS_END;
	     command++) {
		if (current && current != *command)
			continue;
		fprintf(file, "%6s perfbuf %s %s\n", lead, (*command)->name, (*command)->synopsis);
		lead = "";
	}
}

void usage_error(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(format, args);
	va_end(args);
	print_synopsis(stderr);
	exit(EXIT_USAGE);
}

static void __noreturn print_help(void)
{
	print_synopsis(stdout);
	printf("\n%s", current ? current->help :
	       "SOURCE is the name of a log in " PERFBUF_MOUNT_POINT ", a log's directory,\n"
	       "a copy of it, one buffer, last-boot, a memory dump such as /proc/vmcore,\n"
	       "a core, or the PID of a running process. A file may be compressed, and -\n"
	       "is standard input.\n"
	       "See 'perfbuf COMMAND --help', 'perfbuf --version' and perfbuf(1).\n");
	exit(fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS);
}

static void __noreturn print_version(void)
{
	printf("perfbuf %s (image format %d)\n", VERSION, PERF_BUFFER_VERSION);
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

const char *operand(int argc, char **argv, const char *what)
{
	if (optind + 1 < argc)
		usage_error("unexpected argument '%s'", argv[optind + 1]);
	if (optind < argc && !*argv[optind])
		usage_error("the argument is empty");
	if (optind == argc && what)
		usage_error("%s is missing", what);
	return argv[optind];
}

void *must(void *memory)
{
	if (!memory)
		die("out of memory");
	return memory;
}

char *format(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return must(text);
}

void *append_zeroed(void *array, size_t *nr, size_t size)
{
	void *memory;

	memcpy(&memory, array, sizeof(memory));
	if (!(*nr & (*nr - 1))) {
		memory = must(reallocarray(memory, *nr ? 2 * *nr : 1, size));
		memcpy(array, &memory, sizeof(memory));
	}
	return memset(memory + (*nr)++ * size, 0, size);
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
	int status;

	if (argc < 2)
		usage_error("a command is missing");
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
		print_help();
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V") || !strcmp(argv[1], "version"))
		print_version();
	for (const struct command *const *command = FIRST_COMMAND; command < COMMANDS_END;
	     command++)
		if (!strcmp(argv[1], (*command)->name))
			current = *command;
	if (!current)
		usage_error("unknown command '%s'", argv[1]);

	allow_many_files();
	status = current->run(argc - 1, argv + 1);
	out_flush();
	return status;
}
