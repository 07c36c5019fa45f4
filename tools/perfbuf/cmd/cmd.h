/* SPDX-License-Identifier: GPL-2.0 */
/* What all verbs share. Only the code in this folder ends the program. */
#ifndef PERFBUF_CMD_CMD_H
#define PERFBUF_CMD_CMD_H

#include <getopt.h>

#include "util/util.h"

#define EXIT_USAGE	2

struct command {
	const char *name;
	const char *synopsis;
	const char *help;
	void (*run)(int argc, char **argv);	/* it does not return */
	int trouble;			/* the status of any failure, if it is not as usual */
};

extern const struct command list_command;
extern const struct command show_command;
extern const struct command save_command;
extern const struct command run_command;
extern const struct command stop_command;
extern const struct command start_command;
extern const struct command health_command;
extern const struct command archive_command;
extern const struct command journal_command;

/* Say which verb is running, or with NULL none, and which there are, up to a NULL. */
void set_command(const struct command *current, const struct command *const *all);
void __noreturn print_help(void);

/* Write what is left of the output, and exit. */
void __noreturn finish(bool good);
void __printf(1, 2) __noreturn die(const char *format, ...);
/* With a NULL @format, the mistake has been reported. */
void __printf(1, 2) __noreturn usage_error(const char *format, ...);

/* getopt_long() that deals with mistakes, and with 'h' for help. */
int next_option(int argc, char **argv, const char *letters, const struct option *options);
/* The one argument after the options. @what names it if it must be there. */
const char *only_operand(int argc, char **argv, const char *what);

#endif /* PERFBUF_CMD_CMD_H */
