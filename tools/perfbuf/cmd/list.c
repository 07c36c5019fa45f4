// SPDX-License-Identifier: GPL-2.0
/* perfbuf list: the logs and the traced processes, or the buffers of one. */
#include <sys/stat.h>

#include "cmd/source.h"
#include "util/json.h"
#include "view/missing.h"
#include "view/table.h"
#include "view/traced.h"

/* Other people's logs are a fact of life and no failure. */
static void list_unreadable(struct table *table, const char *path, const char *name,
			    const char *why, int error)
{
	if (error == EACCES || error == EPERM)
		table_add_unreadable(table, path, name, why);
	else
		table->failed = !pr_fail("%s: %s", path, why);
}

static size_t list_below(struct table *table, const char *path, const char *prefix, int depth,
			 bool files);

static void list_entry(struct table *table, const char *path, const char *name, int depth)
{
	struct perfbuf_log *log = log_open(path);
	char *prefix = xasprintf("%s/", name);
	bool directory = log && log->directory;

	if (!log) {
		list_unreadable(table, path, name, perfbuf_error(), errno);
	} else if (nr_listed(log)) {
		table->failed |= log_report_problems(log);
		table_add_log(table, log, name, false);
	} else if (log->nr_problems) {
		list_unreadable(table, path, name, log->problems[0].message,
				log->problems[0].error);
	}
	perfbuf_log_close(log);
	if (directory && depth < DEPTH_MAX)
		list_below(table, path, prefix, depth + 1, false);
	free(prefix);
}

static size_t list_below(struct table *table, const char *path, const char *prefix, int depth,
			 bool files)
{
	struct dirent **entries;
	int nr = scan_logs(path, &entries);
	size_t found = 0;
	struct stat st;

	if (nr < 0)
		die("%s: %s", path, strerror(errno));
	for (int i = 0; i < nr; i++) {
		char *entry = xasprintf("%s/%s", path, entries[i]->d_name);
		char *name = xasprintf("%s%s", prefix, entries[i]->d_name);

		if (!lstat(entry, &st) && (files || S_ISDIR(st.st_mode))) {
			list_entry(table, entry, name, depth);
			found++;
		}
		free(name);
		free(entry);
		free(entries[i]);
	}
	free(entries);
	return found;
}

static void list_missing(struct table *table, const struct perfbuf_process *process)
{
	for (size_t i = 0; i < process->nr_threads; i++)
		for (size_t j = 0; j < process->threads[i]->nr_missing; j++)
			print_missing(&process->threads[i]->missing[j]);
	print_untraced(process);
	table->failed |= !process->log->nr_buffers;
}

static void list_logs(struct table *table, const struct logs *logs)
{
	table->failed |= logs->failed;
	for (size_t i = 0; i < logs->nr; i++) {
		struct perfbuf_log *log = logs->list[i].log;

		table->failed |= log_report_problems(log);
		if (nr_listed(log))
			table_add_log(table, log, logs->list[i].name,
				      logs->request.log || log->process);
		if (log->process)
			list_missing(table, log->process);
	}
}

/* A buffer, or a directory and the logs below it */
static void list_plain(struct table *table, struct logs *logs)
{
	struct perfbuf_log *log = logs_open_plain(logs);
	size_t found;

	if (!log)
		exit_unopened(logs);
	table->failed |= log_report_problems(log);
	found = nr_listed(log);
	if (found)
		table_add_log(table, log, logs->request.argument, true);
	if (log->directory)
		found += list_below(table, logs->path, "", 0, false);
	if (!found && !log->live)
		die("%s: no perf buffer to read", logs->path);
	perfbuf_log_close(log);
}

static void list_source(struct table *table, struct logs *logs)
{
	if (!(logs->request.log ? logs_open : logs_open_container)(logs))
		exit_unopened(logs);
	if (logs->nr)
		list_logs(table, logs);
	else
		list_plain(table, logs);
}

/* A user who cannot mount perffs can still have traced processes. */
static void list_all(struct table *table)
{
	char *why __free(free) = perfbuf_mount() ? xstrdup(perfbuf_error()) : NULL;

	if (!why)
		list_below(table, PERFBUF_MOUNT_POINT, "", 0, true);
	if (print_traced_processes() && why)
		return pr_warn("%s", why);
	if (why)
		die("%s", why);
}

static void list(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json",	no_argument,		NULL, 'j' },
		{ "help",	no_argument,		NULL, 'h' },
		{ "log",	required_argument,	NULL, 'l' },
		{ "tid",	required_argument,	NULL, 't' },
		{}
	};
	struct table table = {};
	struct logs logs = {};
	int option;

	while ((option = next_option(argc, argv, "", options)) != -1) {
		json_output |= option == 'j';
		take_source_option(&logs.request, option);
	}
	take_source_operands(&logs.request, argc, argv, logs.request.log || logs.request.tid);

	if (logs.request.argument)
		list_source(&table, &logs);
	else
		list_all(&table);
	finish(!table.failed);
}

const struct command list_command = {
	.name = "list",
	.synopsis = "[SOURCE] [--json] [--log NAME] [--tid TID]",
	.help = "List the logs and the traced processes. Of a SOURCE, its buffers and gaps.\n"
		"  --json              one object a line\n"
		SOURCE_OPTIONS_HELP,
	.run = list,
};
