// SPDX-License-Identifier: GPL-2.0
/* From a SOURCE on the command line to its logs. */
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <linux/magic.h>

#include "open.h"
#include "parts.h"
#include "process.h"

#define PAGE_SIZE_MIN	4096

/* The file that SOURCE names, once it is open. A pipe could not be read a second time. */
static struct input given;

/* The arguments after SOURCE */
static char **more_parts;
static size_t nr_more_parts;

const char *source_operand(int argc, char **argv, const char *what)
{
	if (optind + 1 >= argc)
		return operand(argc, argv, what);
	more_parts = argv + optind + 1;
	nr_more_parts = argc - optind - 1;
	for (size_t i = 0; i < nr_more_parts; i++)
		if (access(more_parts[i], F_OK))
			usage_error("unexpected argument '%s': %s", more_parts[i], strerror(errno));
	return operand(optind + 1, argv, what);
}

/* A log in perffs wins over a file of the same name, which is still ./NAME; then a PID. */
static char *look_up(const char *source, bool processes)
{
	bool mounted;
	char *path;

	if (!strcmp(source, "-"))
		return must(strdup(STANDARD_INPUT));
	if (!strncmp(source, PERFBUF_MOUNT_POINT, strlen(PERFBUF_MOUNT_POINT)) &&
	    perfbuf_mount() && access(source, F_OK))
		die("%s: %s", source, perfbuf_error());
	if (source[0] == '/' || source[0] == '.')
		return must(strdup(source));

	mounted = !perfbuf_mount();
	path = format("%s/%s", PERFBUF_MOUNT_POINT, source);
	if (mounted && (!access(path, F_OK) || errno == EACCES))
		return path;
	free(path);
	if (!access(source, F_OK) || errno == EACCES)
		return must(strdup(source));
	if (processes && !source[strspn(source, "0123456789")]) {
		path = format("/proc/%s", source);
		if (access(path, F_OK))
			die("%s: no such log, no such file and no such process", source);
		return path;
	}
	if (mounted && !strcmp(source, LAST_BOOT))
		die("%s: the last boot has left no logs; see perfbuf.mem= and dmesg", source);
	if (mounted)
		die("%s: no such log in %s, and no such file", source, PERFBUF_MOUNT_POINT);
	die("%s: no such file, and %s", source, perfbuf_error());
}

char *source_path(const char *source)
{
	return look_up(source, true);
}

/* Good until the next call. A buffer's name need not be that of its file. */
const char *buffer_path(const struct perfbuf_log *log, const char *name)
{
	static char *path;

	if (!log->directory)
		return log->path;
	for (size_t i = 0; !log->dump && !log->process && i < log->nr_buffers; i++)
		if (log->buffers[i]->name == name)
			name = log->buffers[i]->file;
	free(path);
	path = format("%s/%s", log->path, name);
	return path;
}

/* The bytes of @buffer's rings that its dump lacks */
static __u64 count_missing(const struct perfbuf_buffer *buffer)
{
	__u64 end = buffer->data_offset + buffer->data_size + buffer->aux_size, missing = 0;
	struct perfbuf_source *source = buffer->source;

	for (__u64 at = buffer->data_offset; source->lacks && at < end; at += PAGE_SIZE_MIN)
		missing += source->lacks(source, at, 1) ? PAGE_SIZE_MIN : 0;
	return missing;
}

bool is_whole(const struct perfbuf_log *log)
{
	for (size_t i = 0; i < log->nr_buffers; i++)
		if (count_missing(log->buffers[i]))
			return false;
	return !log->nr_problems && !(log->process && log->process->problem);
}

bool report_problems(const struct perfbuf_log *log)
{
	const struct perfbuf_process *process = log->process;
	bool any = log->nr_problems;

	if (process && process->problem) {
		pr_warn("%s: %s%s", log->path, process->problem,
			process->notes_lost ? "; the traces from there on are lost" : "");
		any = true;
	}
	for (size_t i = 0; i < log->nr_problems; i++)
		pr_warn("%s: %s", buffer_path(log, log->problems[i].name),
			log->problems[i].message);
	for (size_t i = 0; i < log->nr_copies; i++)
		pr_warn("%s: left out, as another file has the same buffer and is no older",
			buffer_path(log, log->copies[i]));
	for (size_t i = 0; i < log->nr_buffers; i++) {
		const struct perfbuf_buffer *buffer = log->buffers[i];
		__u64 missing = count_missing(buffer);

		if (missing)
			pr_warn("%s: %llu of %llu bytes are missing: the dump is truncated or damaged",
				buffer_path(log, buffer->name), missing,
				buffer->data_size + buffer->aux_size);
		any |= missing;
	}
	return any;
}

void die_reading(const struct perfbuf_log *log)
{
	die("%s: %s", log->path, perfbuf_error());
}

/* Report its problems. Returns whether there is anything to read. */
bool check_log(const struct perfbuf_log *log)
{
	report_problems(log);
	if (!log->nr_buffers)
		pr_warn("%s: %s", log->path, log->nr_stand_ins ?
			"none of its buffers survived the reset" : "no perf buffer to read");
	return log->nr_buffers;
}

/* The records that went with the buffer of @stand_in, or 0 if they were not counted. */
__u64 records_lost_with(struct perfbuf_buffer *stand_in)
{
	struct perfbuf_reader *reader = must(perfbuf_reader_new(stand_in, NULL));
	struct perfbuf_counts counts = {};

	perfbuf_reader_refresh(reader, &counts);
	perfbuf_reader_free(reader);
	return counts.lost;
}

static void add_log(struct logs *logs, const char *name, struct perfbuf_log *log)
{
	append(logs->list, logs->nr)->name = name;
	logs->list[logs->nr - 1].log = log;
}

const char *log_names(const struct logs *logs)
{
	char *names = format("%s", logs->nr ? logs->list[0].name : "none");

	for (size_t i = 1; i < logs->nr; i++) {
		char *longer = format("%s, %s", names, logs->list[i].name);

		free(names);
		names = longer;
	}
	return names;
}

static void keep_only(struct logs *logs, const char *path, const char *name)
{
	if (!name)
		return;
	for (size_t i = 0; i < logs->nr; i++) {
		if (strcmp(logs->list[i].name, name))
			continue;
		logs->list[0] = logs->list[i];
		logs->nr = 1;
		return;
	}
	die("%s: no log %s; it has: %s", path, name, log_names(logs));
}

/* The buffer in an unpacked file has the name that it had before it was compressed. */
static struct perfbuf_buffer *open_unpacked(const struct input *input)
{
	static const char * const suffixes[] = { ".zst", ".lz4", ".xz", ".gz" };
	const char *name = basename(input->path), *dot = strrchr(name, '.');
	struct perfbuf_buffer *buffer;

	if (input->damage) {
		perfbuf_set_error(EBADMSG, input->damage);
		return NULL;
	}
	buffer = perfbuf_buffer_new(perfbuf_source_mapped(input->fd), name);
	for (size_t i = 0; buffer && dot && dot != name && i < ARRAY_SIZE(suffixes); i++)
		if (!strcmp(dot, suffixes[i]))
			buffer->name[dot - name] = '\0';
	return buffer;
}

static bool holds_image(struct perfbuf_source *source)
{
	__u64 magic;

	return !source->read(source, &magic, PERF_BUFFER_CONTROL_OFFSET, sizeof(magic)) &&
	       is_image_magic(magic);
}

static struct perfbuf_buffer *open_buffer(const char *path)
{
	struct perfbuf_source *source;
	struct perfbuf_buffer *buffer;
	struct input input;

	if (given.unpacked && !strcmp(path, given.path))
		return open_unpacked(&given);
	source = perfbuf_source_file(path);
	if (!source)
		return NULL;
	if (source->control || holds_image(source)) {
		perfbuf_source_ration(source);
		return perfbuf_buffer_new(source, basename(path));
	}
	source->close(source);
	if (input_open(&input, path, INPUT_IMAGE))
		return NULL;
	buffer = input.unpacked ? open_unpacked(&input) : perfbuf_buffer_open(path);
	input_close(&input);
	return buffer;
}

struct perfbuf_log *open_log(const char *path)
{
	return perfbuf_log_open_with(path, open_buffer);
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

/* Returns false for a buffer, a directory or a process in /proc. */
static bool open_given(struct logs *logs, const char *path)
{
	struct perfbuf_dump_part part;
	bool stored = is_stored(path);

	if (stored && !given.path && input_open(&given, must(strdup(path)), INPUT_ANY))
		die("%s: %s", path, perfbuf_error());
	stored = stored && !input_is_image(&given);

	/* What came before the damage is read as a file that was cut off there. */
	if (stored && given.damage) {
		pr_warn("%s: %s", path, given.damage);
		if (lseek(given.fd, 0, SEEK_END) <= 0)
			exit(EXIT_FAILURE);
		logs->failed = true;
	}
	if (nr_more_parts && !(stored && perfbuf_dump_part(given.fd, &part)))
		usage_error("unexpected argument '%s': %s is not a part of a split dump",
			    more_parts[0], path);
	return stored;
}

/* Also a process. False for a buffer or a directory. @name, if not NULL, is the log wanted. */
bool open_dump(struct logs *logs, const char *path, const char *name)
{
	bool stored = open_given(logs, path);
	struct perfbuf_log *process = open_process(path, given.path ? given.fd : -1);
	struct perfbuf_dump *dump;

	if (process && name)
		die("%s: a process is one log; --tid chooses a thread", path);
	if (process) {
		add_log(logs, process->path, process);
		return true;
	}
	if (!stored)
		return false;

	dump = open_parts(&given, more_parts, nr_more_parts, &logs->failed);
	if (!dump)
		die("%s: %s%s", path, errno == ENOEXEC ? "not a perf buffer, and " : "",
		    perfbuf_error());
	if (dump->problem)
		pr_warn("%s: %s", path, dump->problem);
	logs->failed |= !!dump->problem;
	if (!dump->nr_logs)
		die("%s: no perf buffer to read", path);
	for (size_t i = 0; i < dump->nr_logs; i++)
		add_log(logs, dump->logs[i]->name, dump->logs[i]);
	keep_only(logs, path, name);
	return true;
}

/* Names that start with a dot are logs under construction. */
static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

int scan_logs(const char *path, struct dirent ***entries)
{
	return scandir(path, entries, is_visible, versionsort);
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
		char *entry = format("%s/%s", path, entries[i]->d_name);
		char *name = format("%s%s", prefix, entries[i]->d_name);
		struct perfbuf_log *log;
		struct stat st;

		if (leads_to(name, wanted) && !lstat(entry, &st) &&
		    (files || S_ISDIR(st.st_mode))) {
			log = open_log(entry);
			if (!log)
				pr_warn("%s: %s", entry, perfbuf_error());
			else if (log->nr_buffers || log->nr_problems || log->nr_stand_ins)
				add_log(logs, name, log);
			logs->failed |= !log;
			if (log && log->directory && depth < DEPTH_MAX)
				open_below(logs, entry, format("%s/", name), depth + 1, false,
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
	char *parent = format("%s/..", log->path);
	struct statfs fs;
	bool top = log->live && !statfs(parent, &fs) && fs.f_type != PERFFS_MAGIC;

	free(parent);
	return top || !(log->nr_buffers + log->nr_stand_ins) ||
	       !strcmp(basename(log->path), LAST_BOOT);
}

/* The other logs are opened only if it takes their names to say what is there. */
static void open_named(struct logs *logs, const struct perfbuf_log *top, const char *name)
{
	open_below(logs, top->path, "", 0, top->nr_buffers, name);
	if (logs->nr && !strcmp(logs->list[logs->nr - 1].name, name))
		return;
	if (logs->failed)
		exit(EXIT_FAILURE);
	logs->nr = 0;
	open_below(logs, top->path, "", 0, top->nr_buffers, NULL);
}

/* At least one log. @name, if not NULL, is the one that is wanted. */
void open_logs(struct logs *logs, const char *source, const char *name)
{
	char *path = source_path(source);
	struct perfbuf_log *log;

	if (open_dump(logs, path, name))
		return;
	log = open_log(path);
	if (!log)
		die("%s: %s", path, perfbuf_error());
	if (log->directory && name)
		open_named(logs, log, name);
	else if (log->directory && holds_logs(log))
		open_below(logs, path, "", 0, log->nr_buffers, NULL);
	if (!logs->nr && !name)
		add_log(logs, source, log);
	keep_only(logs, path, name);
}

/* One log, not in a dump. It has a buffer at least, and its problems have been reported. */
struct perfbuf_log *open_source(const char *source)
{
	char *path = look_up(source, false);
	struct perfbuf_log *log = open_log(path);

	if (!log)
		die("%s: %s", path, perfbuf_error());
	free(path);
	if (!check_log(log))
		exit(EXIT_FAILURE);
	return log;
}
