// SPDX-License-Identifier: GPL-2.0
/* A log: the buffers in one directory. */
#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>

#include "internal.h"

static void forget_problems(struct perfbuf_log *log)
{
	while (log->nr_problems) {
		log->nr_problems--;
		free(log->problems[log->nr_problems].name);
		free(log->problems[log->nr_problems].message);
	}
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

/* @source is NULL, with errno set, if it did not open. */
int perfbuf__log_add(struct perfbuf_log *log, struct perfbuf_source *source, const char *name)
{
	struct perfbuf_buffer *buffer = perfbuf_buffer_new(source, name);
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

static int add_buffer(struct perfbuf_log *log, const char *path)
{
	return perfbuf__log_add(log, perfbuf_source_file(path), basename(path));
}

static int add_entry(struct perfbuf_log *log, const char *name, size_t nr_known)
{
	struct stat st;
	char *path;
	int err = 0;

	for (size_t i = 0; i < nr_known; i++)
		if (!strcmp(log->buffers[i]->name, name))
			return 0;

	if (asprintf(&path, "%s/%s", log->path, name) < 0)
		return perfbuf__fail_errno();
	if (strcmp(name, ".") && strcmp(name, "..") && (stat(path, &st) || !S_ISDIR(st.st_mode)))
		err = add_buffer(log, path);
	free(path);
	return err ? perfbuf__log_problem(log, name, -err) : 0;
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
	for (int i = 0; i < nr; i++) {
		err = err ?: add_entry(log, entries[i]->d_name, nr_known);
		free(entries[i]);
	}
	free(entries);
	if (log->nr_problems && only_addresses_denied(log))
		forget_problems(log);
	return err;
}

struct perfbuf_log *perfbuf_log_open(const char *path)
{
	struct perfbuf_log *log = perfbuf__zalloc(sizeof(*log));
	struct stat st;
	int err;

	if (!log)
		return NULL;
	log->path = strdup(path);
	if (!log->path || stat(path, &st)) {
		err = perfbuf__fail_errno();
	} else {
		log->directory = S_ISDIR(st.st_mode);
		log->live = perfbuf__in_perffs(path);
		err = log->directory ? perfbuf_log_rescan(log) : add_buffer(log, path);
	}
	if (!err)
		return log;
	perfbuf_log_close(log);
	errno = -err;
	return NULL;
}

void perfbuf_log_close(struct perfbuf_log *log)
{
	if (!log)
		return;
	for (size_t i = 0; i < log->nr_buffers; i++)
		perfbuf_buffer_close(log->buffers[i]);
	forget_problems(log);
	free(log->problems);
	free(log->buffers);
	free(log->path);
	free(log);
}
