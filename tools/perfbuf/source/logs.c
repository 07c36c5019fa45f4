// SPDX-License-Identifier: GPL-2.0
#include <glob.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <linux/magic.h>

#include "source/boot.h"
#include "source/logs.h"
#include "source/process.h"

/* The bytes of names in one message */
#define NAMES_MAX	200

static void report_unknown(const char *source, bool mounted)
{
	if (!mounted)
		pr_warn("%s: no such file, and %s", source, perfbuf_error());
	else if (!strcmp(source, LAST_BOOT))
		pr_warn("%s: the last boot has left no logs; see perfbuf.mem= and dmesg", source);
	else
		pr_warn("%s: no such log in %s, and no such file", source, PERFBUF_MOUNT_POINT);
}

static bool exists(const char *path)
{
	return !access(path, F_OK) || errno == EACCES;
}

/* The logs themselves while one is frozen; else what was archived last, or an oops that was not. */
static char *newest_incident(void)
{
	bool frozen = false, oops = false, refused = false;
	struct logs live = {};
	char *path = NULL;
	glob_t found;

	if (!perfbuf_mount())
		logs_open_running(&live);
	for (size_t i = 0; i < live.nr; i++) {
		struct perfbuf_log *log = live.list[i].log;

		frozen |= !!log_frozen_by(log);
		if (strcmp(live.list[i].name, "faults"))
			continue;
		refused = !log->nr_buffers;
		oops = log_last_oops(log);
	}
	logs_close(&live);
	if (frozen)
		return xstrdup(PERFBUF_MOUNT_POINT);

	if (glob(ARCHIVE_PATH "/*/" INCIDENT_PREFIX "*", GLOB_ONLYDIR, NULL, &found)) {
		if (!oops)
			pr_warn("incident: %s", refused ? strerror(EACCES) :
				"no log is frozen, and none is in " ARCHIVE_PATH
				"; 'perfbuf show faults' has the faults that froze none");
		return oops ? xstrdup(PERFBUF_MOUNT_POINT) : NULL;
	}
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (!path || strverscmp(found.gl_pathv[i], path) > 0)
			path = found.gl_pathv[i];
	path = xstrdup(path);
	globfree(&found);
	return path;
}

/* A log in perffs wins over a file of the same name, which is still ./NAME; then a PID. */
static char *look_up(const char *source, bool processes)
{
	char *in_perffs __free(free) = xasprintf("%s/%s", PERFBUF_MOUNT_POINT, source);
	char *in_proc __free(free) = xasprintf("/proc/%s", source);
	bool mounted;

	if (!strcmp(source, "-"))
		return xstrdup(STANDARD_INPUT);
	if (!strncmp(source, PERFBUF_MOUNT_POINT, strlen(PERFBUF_MOUNT_POINT)) &&
	    perfbuf_mount() && access(source, F_OK)) {
		pr_warn("%s: %s", source, perfbuf_error());
		return NULL;
	}
	if (source[0] == '/' || source[0] == '.')
		return xstrdup(source);

	mounted = !perfbuf_mount();
	if (mounted && exists(in_perffs))
		return xstrdup(in_perffs);
	if (exists(source))
		return xstrdup(source);
	if (!strcmp(source, "archive"))
		return xstrdup(ARCHIVE_PATH);
	if (!strcmp(source, "incident"))
		return newest_incident();
	if (!processes || source[strspn(source, "0123456789")])
		report_unknown(source, mounted);
	else if (access(in_proc, F_OK))
		pr_warn("%s: no such log, no such file and no such process", source);
	else
		return xstrdup(in_proc);
	return NULL;
}

static void add_log(struct logs *logs, const char *name, struct perfbuf_log *log)
{
	append(logs->list, logs->nr)->name = name;
	logs->list[logs->nr - 1].log = log;
}

char *logs_names(const struct logs *logs)
{
	char *names = xstrdup(logs->nr ? logs->list[0].name : "none");

	for (size_t i = 1; i < logs->nr; i++) {
		char *shorter __free(free) = names;

		if (strlen(shorter) > NAMES_MAX)
			return xasprintf("%s and %zu more", shorter, logs->nr - i);
		names = xasprintf("%s, %s", shorter, logs->list[i].name);
	}
	return names;
}

/* An archive has a log of one name for each boot. */
static bool keep_of_each_boot(struct logs *logs, const char *wanted)
{
	size_t kept = 0;

	for (size_t i = 0; i < logs->nr; i++) {
		const char *name = logs->list[i].name, *slash = strchr(name, '/');

		if (slash && is_boot_directory(name) && !strcmp(slash + 1, wanted))
			logs->list[kept++] = logs->list[i];
	}
	logs->nr = kept ?: logs->nr;
	return kept;
}

static bool keep_wanted(struct logs *logs)
{
	char *names __free(free) = NULL;
	const char *wanted = logs->request.log;

	if (!wanted)
		return true;
	for (size_t i = 0; i < logs->nr; i++) {
		if (strcmp(logs->list[i].name, wanted))
			continue;
		logs->list[0] = logs->list[i];
		logs->nr = 1;
		return true;
	}
	if (keep_of_each_boot(logs, wanted))
		return true;
	names = logs_names(logs);
	return pr_fail("%s: no log %s; it has: %s", logs->path, wanted, names);
}

/*
 * Whether to look at the contents of @path. Reading a live buffer, or a thread's file
 * in /proc, would have the kernel copy it. Of the files there, only dumps have a size.
 */
static bool is_stored(const char *path)
{
	struct statfs fs;
	struct stat st;

	if (strcmp(path, STANDARD_INPUT) ? stat(path, &st) : fstat(STDIN_FILENO, &st))
		return false;
	if (!S_ISREG(st.st_mode))
		return S_ISFIFO(st.st_mode) || S_ISSOCK(st.st_mode);
	return statfs(path, &fs) ||
	       (fs.f_type != PERFFS_MAGIC && (fs.f_type != PROC_SUPER_MAGIC || st.st_size));
}

/* Whether SOURCE is a file or a pipe that may be a dump or a core */
static bool is_container(const struct logs *logs)
{
	return logs->input.path && !input_is_image(&logs->input);
}

/* SOURCE is opened once, since a pipe could not be read a second time. */
static bool open_input(struct logs *logs)
{
	const struct source_request *request = &logs->request;
	struct input *input = &logs->input;
	struct perfbuf_dump_part part;

	if (is_stored(logs->path) && input_open(input, logs->path, INPUT_ANY))
		return pr_fail("%s: %s", logs->path, perfbuf_error());

	/* What came before the damage is read as a file that was cut off there. */
	if (is_container(logs) && input->damage) {
		pr_warn("%s: %s", logs->path, input->damage);
		if (lseek(input->fd, 0, SEEK_END) <= 0)
			return false;
		logs->failed = true;
	}
	logs->misused = request->nr_more_parts;
	if (logs->misused && is_container(logs) && perfbuf_dump_part(input->fd, &part))
		logs->misused = false;
	return !logs->misused ||
	       pr_fail("unexpected argument '%s': %s is not a part of a split dump",
		       request->more_parts[0], logs->path);
}

static bool open_dump(struct logs *logs)
{
	const struct source_request *request = &logs->request;
	struct parts *parts = &logs->parts;
	struct perfbuf_dump *dump;

	if (!parts_gather(parts, &logs->input, request->more_parts, request->nr_more_parts))
		return false;
	dump = perfbuf_dump_open_files(parts->files, parts->nr_files);
	if (!dump)
		return pr_fail("%s: %s%s", logs->path,
			       errno == ENOEXEC ? "not a perf buffer, and " : "", perfbuf_error());
	if (dump->problem)
		pr_warn("%s: %s", logs->path, dump->problem);
	logs->failed |= dump->problem || parts->damaged;
	if (!dump->nr_logs)
		return pr_fail("%s: no perf buffer to read", logs->path);
	logs->holds_logs = true;
	for (size_t i = 0; i < dump->nr_logs; i++)
		add_log(logs, dump->logs[i]->name, dump->logs[i]);
	return keep_wanted(logs);
}

static bool open_if_process(struct logs *logs)
{
	const struct source_request *request = &logs->request;
	struct perfbuf_log *process;

	if (!process_open(logs->path, logs->input.path ? logs->input.fd : -1, request->tid,
			  request->for_stacks, &process))
		return false;
	if (process && request->log)
		return pr_fail("%s: a process is one log; --tid chooses a thread", logs->path);
	if (process)
		add_log(logs, process->path, process);
	return true;
}

bool logs_open_container(struct logs *logs)
{
	logs->path = look_up(logs->request.argument, true);
	if (!logs->path || !open_input(logs))
		return false;
	if (!open_if_process(logs))
		return false;
	if (!logs->nr && is_container(logs))
		return open_dump(logs);
	return true;
}

struct perfbuf_log *logs_open_plain(struct logs *logs)
{
	struct perfbuf_log *log = logs->input.unpacked ? log_open_unpacked(&logs->input) :
							 log_open(logs->path);

	if (!log)
		pr_warn("%s: %s", logs->path, perfbuf_error());
	return log;
}

/* Names that start with a dot are logs under construction. */
static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static int is_archived_log(const struct dirent *entry)
{
	const char *dot = strrchr(entry->d_name, '.');

	return is_visible(entry) && !(dot && !strcmp(dot, SAVED_SUFFIX));
}

int scan_logs(const char *path, struct dirent ***entries)
{
	char *real __free(free) = realpath(path, NULL);
	bool archived = real && is_archived(basename(real));

	return scandir(path, entries, archived ? is_archived_log : is_visible, versionsort);
}

/* Whether the log @name is @wanted, or a directory on the way to it */
static bool leads_to(const char *name, const char *wanted)
{
	size_t length = strlen(name);

	return !wanted ||
	       (!strncmp(name, wanted, length) && (!wanted[length] || wanted[length] == '/'));
}

/* Each directory with files in it is a log; with @files, so is each file in @path. */
static void open_below(struct logs *logs, const char *path, const char *prefix, int depth,
		       bool files, const char *wanted)
{
	struct dirent **entries = NULL;
	int nr = scan_logs(path, &entries);

	if (nr < 0) {
		pr_warn("%s: %s", path, strerror(errno));
		logs->failed = true;
	}
	for (int i = 0; i < nr; i++) {
		char *entry = xasprintf("%s/%s", path, entries[i]->d_name);
		const char *name = intern("%s%s", prefix, entries[i]->d_name);
		struct perfbuf_log *log;
		struct stat st;

		if (leads_to(name, wanted) && !lstat(entry, &st) &&
		    (files || S_ISDIR(st.st_mode))) {
			log = log_open(entry);
			if (!log)
				pr_warn("%s: %s", entry, perfbuf_error());
			else if (log->nr_buffers || log->nr_problems || log->nr_stand_ins)
				add_log(logs, name, log);
			else
				perfbuf_log_close(log);
			logs->failed |= !log;
			if (log && S_ISDIR(st.st_mode) && depth < DEPTH_MAX)
				open_below(logs, entry, intern("%s/", name), depth + 1, false,
					   wanted);
		}
		free(entry);
		free(entries[i]);
	}
	free(entries);
}

/* At the top of perffs and of the last boot, files are logs of their own. */
static bool holds_logs(const struct perfbuf_log *log)
{
	char *parent = xasprintf("%s/..", log->path);
	struct statfs fs;
	bool top = log->live && !statfs(parent, &fs) && fs.f_type != PERFFS_MAGIC;

	free(parent);
	return top || !(log->nr_buffers + log->nr_stand_ins) ||
	       !strcmp(basename(log->path), LAST_BOOT);
}

/* The other logs are opened only if it takes their names to say what is there. */
static bool open_wanted(struct logs *logs, const struct perfbuf_log *top)
{
	const char *wanted = logs->request.log;

	open_below(logs, top->path, "", 0, top->nr_buffers, wanted);
	if (logs->nr && !strcmp(logs->list[logs->nr - 1].name, wanted))
		return true;
	if (logs->failed)
		return false;
	logs->nr = 0;
	open_below(logs, top->path, "", 0, top->nr_buffers, NULL);
	return true;
}

bool logs_open(struct logs *logs)
{
	struct perfbuf_log *log;

	if (!logs_open_container(logs))
		return false;
	if (logs->nr)
		return true;
	log = logs_open_plain(logs);
	if (!log)
		return false;
	if (logs->request.log)
		return (!log->directory || open_wanted(logs, log)) && keep_wanted(logs);
	if (log->directory && holds_logs(log))
		open_below(logs, logs->path, "", 0, log->nr_buffers, NULL);
	logs->holds_logs = logs->nr;
	if (!logs->nr)
		add_log(logs, logs->request.argument, log);
	return true;
}

void logs_open_running(struct logs *logs)
{
	size_t kept = 0;

	open_below(logs, PERFBUF_MOUNT_POINT, "", 0, true, NULL);
	for (size_t i = 0; i < logs->nr; i++) {
		if (leads_to(LAST_BOOT, logs->list[i].name))
			perfbuf_log_close(logs->list[i].log);
		else
			logs->list[kept++] = logs->list[i];
	}
	logs->nr = kept;
}

void logs_close(struct logs *logs)
{
	while (logs->nr)
		perfbuf_log_close(logs->list[--logs->nr].log);
	free(logs->list);
}

bool refuse_last_boot(const struct perfbuf_log *log)
{
	return pr_fail("%s: it is of the last boot, and does not record", log->path);
}

/* It offers whole paths, since "pt" alone is another log than "team/pt". */
static bool is_one_log(const struct perfbuf_log *log)
{
	struct logs below = {};
	bool one;

	if (log->directory && !strcmp(basename(log->path), LAST_BOOT))
		return refuse_last_boot(log);
	if (log->directory && holds_logs(log))
		open_below(&below, log->path, intern("%s/", log->path), 0, log->nr_buffers, NULL);
	one = !below.nr;
	if (!one) {
		char *names __free(free) = logs_names(&below);

		pr_warn("%s: name one of the logs in it: %s", log->path, names);
	}
	logs_close(&below);
	return one;
}

struct perfbuf_log *log_open_named(const char *name)
{
	char *path __free(free) = look_up(name, false);
	struct perfbuf_log *log = path ? log_open(path) : NULL;

	if (path && !log)
		pr_warn("%s: %s", path, perfbuf_error());
	if (!log || (is_one_log(log) && log_check(log)))
		return log;
	perfbuf_log_close(log);
	return NULL;
}
