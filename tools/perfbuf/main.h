/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERFBUF_MAIN_H
#define PERFBUF_MAIN_H

#include <dirent.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <perfbuf.h>

#include "lib/util.h"

#define EXIT_USAGE	2

struct command {
	const char *name;
	const char *synopsis;
	const char *help;
	int (*run)(int argc, char **argv);
};

/* The linker gathers the verbs, so that each is a file of its own. */
#define COMMAND(verb) \
	static const struct command *const registered __used_in("perfbuf_commands") = &(verb)

/* Messages go to standard error, escaped. */
void __printf(1, 2) pr_warn(const char *format, ...);
void __printf(1, 2) __noreturn die(const char *format, ...);
void __printf(1, 2) __noreturn usage_error(const char *format, ...);

/* getopt_long() that deals with mistakes, and with 'h' for help. */
int next_option(int argc, char **argv, const char *letters, const struct option *options);
/* The one argument after the options. @what names it if it must be there. */
const char *operand(int argc, char **argv, const char *what);

/* These end the program when memory runs out. */
void *must(void *memory);
char *__printf(1, 2) format(const char *format, ...);
void *append_zeroed(void *array, size_t *nr, size_t size);

/* A new, zeroed element at the end of @array. */
#define append(array, nr) \
	((typeof(array))append_zeroed(&(array), &(nr), sizeof((array)[0])))

#define LAST_BOOT	"last-boot"

/* What a SOURCE stands for: one log, or those of a dump or of the last boot. */
struct logs {
	struct {
		const char *name;
		struct perfbuf_log *log;
	} *list;
	size_t nr;
	bool failed;			/* there may have been more; that has been reported */
};

/* open.c */
#define DEPTH_MAX	4	/* of a log in a directory */

int scan_logs(const char *path, struct dirent ***entries);
char *source_path(const char *source);
struct perfbuf_log *open_source(const char *source);
bool open_dump(struct logs *logs, const char *path, const char *name);
void open_logs(struct logs *logs, const char *source, const char *name);
const char *log_names(const struct logs *logs);
bool check_log(const struct perfbuf_log *log);
__u64 records_lost_with(struct perfbuf_buffer *stand_in);
bool is_whole(const struct perfbuf_log *log);
bool report_problems(const struct perfbuf_log *log);
void __noreturn die_reading(const struct perfbuf_log *log);
const char *buffer_path(const struct perfbuf_log *log, const char *name);

/* parse.c */
bool is_off(const char *text);
bool parse_number(const char *text, unsigned long long max, unsigned long long *value);
bool parse_size(const char *text, unsigned long long *size);
bool parse_time(const char *text, __u64 *realtime);
bool cpu_list_valid(const char *list);
bool cpu_list_has(const char *list, long long cpu);

#endif /* PERFBUF_MAIN_H */
