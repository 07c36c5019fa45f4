/* SPDX-License-Identifier: GPL-2.0 */
/* From a SOURCE on the command line to its logs. */
#ifndef PERFBUF_SOURCE_LOGS_H
#define PERFBUF_SOURCE_LOGS_H

#include <dirent.h>

#include "source/log.h"
#include "source/parts.h"

#define ARCHIVE_PATH	"/var/lib/perfbuf"
#define DEPTH_MAX	4	/* of a log in a directory */

/* What the command line says about SOURCE */
struct source_request {
	const char *argument;
	char **more_parts;		/* of a split dump */
	size_t nr_more_parts;
	const char *log;		/* the one that is wanted, or NULL */
	__s32 tid;			/* likewise, or 0 */
	bool for_stacks;		/* a core is of use even with no buffers */
};

/* What a SOURCE stands for: one log, or those of a dump or of the last boot. */
struct logs {
	struct source_request request;
	char *path;
	struct input input;		/* if @path is a file or a pipe */
	struct parts parts;
	struct {
		const char *name;
		struct perfbuf_log *log;
	} *list;
	size_t nr;
	bool holds_logs;		/* SOURCE is a dump, or a directory of logs */
	bool failed;			/* there may have been more; that has been reported */
	bool misused;			/* the call failed because @request makes no sense */
};

/*
 * These take @logs with only its request filled in, and report their failures.
 * logs_open() finds at least one log. logs_open_container() finds those of a dump or
 * a process, and none if SOURCE is something else; logs_open_plain() then opens it.
 */
bool logs_open(struct logs *logs);
bool logs_open_container(struct logs *logs);
struct perfbuf_log *logs_open_plain(struct logs *logs);
/* All that the running kernel has in perffs, but for those of the last boot */
void logs_open_running(struct logs *logs);
void logs_close(struct logs *logs);
/* The caller frees it. */
char *logs_names(const struct logs *logs);

/* One log that is in no dump. It has a buffer, and its problems have been reported. */
struct perfbuf_log *log_open_named(const char *name);
/* Says that @log cannot be stopped or started, and returns false. */
bool refuse_last_boot(const struct perfbuf_log *log);
/* scandir(), without the logs that are under construction */
int scan_logs(const char *path, struct dirent ***entries);

#endif /* PERFBUF_SOURCE_LOGS_H */
