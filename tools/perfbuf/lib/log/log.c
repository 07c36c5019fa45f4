// SPDX-License-Identifier: GPL-2.0
/* A log: the buffers in one directory. */
#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>

#include "lib/internal.h"

static void forget_problems(struct perfbuf_log *log)
{
	while (log->nr_problems) {
		log->nr_problems--;
		free(log->problems[log->nr_problems].name);
		free(log->problems[log->nr_problems].message);
	}
}

static void forget_copies(struct perfbuf_log *log)
{
	while (log->nr_copies)
		free(log->copies[--log->nr_copies]);
}

static void forget_stand_ins(struct perfbuf_log *log)
{
	while (log->nr_stand_ins)
		perfbuf_buffer_close(log->stand_ins[--log->nr_stand_ins]);
}

/* They have no records, and their descriptors tell nothing about the others. */
int perfbuf__set_stand_ins_apart(struct perfbuf_log *log)
{
	size_t kept = 0;
	int err = 0;

	for (size_t i = 0; i < log->nr_buffers; i++) {
		struct perfbuf_buffer *buffer = log->buffers[i];

		if (!(buffer->flags & PERF_BUFFER_STAND_IN)) {
			log->buffers[kept++] = buffer;
		} else if (grow(log->stand_ins, log->nr_stand_ins)) {
			perfbuf_buffer_close(buffer);
			err = -ENOMEM;
		} else {
			log->stand_ins[log->nr_stand_ins++] = buffer;
		}
	}
	log->nr_buffers = kept;
	return err;
}

int perfbuf__log_problem(struct perfbuf_log *log, const char *name, int error)
{
	struct perfbuf_problem *problem;

	if (grow(log->problems, log->nr_problems))
		return -ENOMEM;
	problem = &log->problems[log->nr_problems++];
	*problem = (struct perfbuf_problem){ strdup(name), strdup(perfbuf_error()), error };
	return problem->name && problem->message ? 0 : perfbuf__fail_errno();
}

/* @buffer is NULL, with errno set, if it did not open. */
static int add_buffer(struct perfbuf_log *log, struct perfbuf_buffer *buffer)
{
	int err;

	if (!buffer)
		return -errno;

	/* Found out only by a stream, this would cost the whole log. */
	err = perfbuf__check_counters(buffer) ?: grow(log->buffers, log->nr_buffers);
	if (err) {
		perfbuf_buffer_close(buffer);
		errno = -err;
		return err;
	}
	log->buffers[log->nr_buffers++] = buffer;
	return 0;
}

/* @source is NULL, with errno set, if it did not open. */
int perfbuf__log_add(struct perfbuf_log *log, struct perfbuf_source *source, const char *name)
{
	return add_buffer(log, perfbuf_buffer_new(source, name));
}

/* A cursor knows a buffer by its name, which a stray copy should not change. */
static void keep_shorter_name(struct perfbuf_buffer *kept, struct perfbuf_buffer *other)
{
	char *name = other->name;

	if (strlen(name) >= strlen(kept->name))
		return;
	other->name = kept->name;
	kept->name = name;
}

/* If the last buffer is there twice, leave one out. The first @nr_known may be in use. */
static int drop_copy(struct perfbuf_log *log, size_t nr_known)
{
	size_t last = log->nr_buffers - 1, i = 0;
	struct perfbuf_buffer *spare = log->buffers[last];
	bool newer;
	int err;

	while (i < last && !perfbuf__is_copy(log->buffers[i], spare, &newer))
		i++;
	if (i == last)
		return 0;
	if (i >= nr_known && newer) {
		spare = log->buffers[i];
		log->buffers[i] = log->buffers[last];
	}
	if (i >= nr_known)
		keep_shorter_name(log->buffers[i], spare);
	log->nr_buffers--;
	err = grow(log->copies, log->nr_copies);
	if (!err) {
		log->copies[log->nr_copies++] = spare->file;
		spare->file = NULL;
	}
	perfbuf_buffer_close(spare);
	return err;
}

static int add_file(struct perfbuf_log *log, const char *path, const char *name, size_t nr_known)
{
	struct perfbuf_buffer *buffer = log->open(path);
	int err;

	/* File managers and rsync leave such files in a copy. */
	if (!buffer && name[0] == '.' && strstr(perfbuf_error(), NOT_A_BUFFER))
		return 0;
	if (buffer) {
		buffer->file = strdup(name);
		if (!buffer->file) {
			perfbuf_buffer_close(buffer);
			return perfbuf__fail(ENOMEM, "%s", strerror(ENOMEM));
		}
	}
	err = add_buffer(log, buffer);
	return err ? perfbuf__log_problem(log, name, -err) : drop_copy(log, nr_known);
}

static int add_entry(struct perfbuf_log *log, const char *name, size_t nr_known)
{
	struct stat st;
	char *path;
	int err = 0;

	for (size_t i = 0; i < nr_known; i++)
		if (!strcmp(log->buffers[i]->file, name))
			return 0;

	if (asprintf(&path, "%s/%s", log->path, name) < 0)
		return perfbuf__fail_errno();
	if (strcmp(name, ".") && strcmp(name, "..") && strcmp(name, UNFINISHED_NAME) &&
	    (stat(path, &st) || !S_ISDIR(st.st_mode)))
		err = add_file(log, path, name, nr_known);
	free(path);
	return err;
}

/*
 * Those who may read the machine checks need not be allowed their addresses.
 * A file that does not open cannot say what it is, so go by its name.
 */
static bool only_addresses_denied(const struct perfbuf_log *log)
{
	for (size_t i = 0; i < log->nr_problems; i++) {
		const struct perfbuf_problem *problem = &log->problems[i];
		const char *suffix = strrchr(problem->name, '.');

		if ((problem->error != EACCES && problem->error != EPERM) ||
		    !suffix || strcmp(suffix, ".ip"))
			return false;
	}

	for (size_t i = 0; i < log->nr_buffers; i++)
		if (log->buffers[i]->kind == PERFBUF_MCE)
			return true;
	return false;
}

int perfbuf_log_rescan(struct perfbuf_log *log)
{
	size_t nr_known = log->nr_buffers;
	struct dirent **entries;
	int nr, err = 0;

	if (!log->directory || log->dump || log->process)
		return 0;
	nr = scandir(log->path, &entries, NULL, versionsort);
	if (nr < 0)
		return perfbuf__fail_errno();

	forget_problems(log);
	forget_copies(log);
	forget_stand_ins(log);
	for (int i = 0; i < nr; i++) {
		err = err ?: add_entry(log, entries[i]->d_name, nr_known);
		free(entries[i]);
	}
	free(entries);
	if (log->nr_problems && only_addresses_denied(log))
		forget_problems(log);
	return perfbuf__set_stand_ins_apart(log) ?: err ?: perfbuf__chain_parts(log);
}

static struct perfbuf_log *new_log(const char *path)
{
	struct perfbuf_log *log = perfbuf__zalloc(sizeof(*log));

	if (!log)
		return NULL;
	log->live = perfbuf__in_perffs(path);
	log->path = strdup(path);
	if (log->path)
		return log;
	perfbuf__fail_errno();
	free(log);
	return NULL;
}

static struct perfbuf_log *unless_failed(struct perfbuf_log *log, int err)
{
	if (!err)
		return log;
	perfbuf_log_close(log);
	errno = -err;
	return NULL;
}

struct perfbuf_log *perfbuf_log_new(const char *path, struct perfbuf_buffer *buffer)
{
	struct perfbuf_log *log = buffer ? new_log(path) : NULL;

	if (log)
		return unless_failed(log, add_buffer(log, buffer) ?:
					  perfbuf__set_stand_ins_apart(log));
	if (buffer)
		perfbuf_buffer_close(buffer);
	return NULL;
}

struct perfbuf_log *perfbuf_log_open_with(const char *path,
					  struct perfbuf_buffer *(*open)(const char *path))
{
	struct perfbuf_log *log;
	struct stat st;

	if (stat(path, &st) || !S_ISDIR(st.st_mode))
		return perfbuf_log_new(path, open(path));
	log = new_log(path);
	if (!log)
		return NULL;
	log->open = open;
	log->directory = true;
	return unless_failed(log, perfbuf_log_rescan(log));
}

struct perfbuf_log *perfbuf_log_open(const char *path)
{
	return perfbuf_log_open_with(path, perfbuf_buffer_open);
}

void perfbuf_log_close(struct perfbuf_log *log)
{
	if (!log)
		return;
	for (size_t i = 0; i < log->nr_buffers; i++)
		perfbuf_buffer_close(log->buffers[i]);
	forget_problems(log);
	forget_copies(log);
	forget_stand_ins(log);
	free(log->stand_ins);
	free(log->problems);
	free(log->copies);
	free(log->buffers);
	free(log->path);
	free(log);
}
