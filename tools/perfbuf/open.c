// SPDX-License-Identifier: GPL-2.0
/* From a SOURCE on the command line to a log. */
#include <unistd.h>

#include "main.h"

/* A log in perffs wins over a file of the same name, which is still ./NAME. */
char *source_path(const char *source)
{
	bool mounted;
	char *path;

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
	if (mounted)
		die("%s: no such log in %s, and no such file", source, PERFBUF_MOUNT_POINT);
	die("%s: no such file, and %s", source, perfbuf_error());
}

/* Good until the next call. */
const char *buffer_path(const struct perfbuf_log *log, const char *name)
{
	static char *path;

	if (!log->directory)
		return log->path;
	free(path);
	path = format("%s/%s", log->path, name);
	return path;
}

bool report_problems(const struct perfbuf_log *log)
{
	for (size_t i = 0; i < log->nr_problems; i++)
		pr_warn("%s: %s", buffer_path(log, log->problems[i].name),
			log->problems[i].message);
	return log->nr_problems;
}

void die_reading(const struct perfbuf_log *log)
{
	die("%s: %s", log->path, perfbuf_error());
}

/* The log has a buffer at least. Its problems have been reported. */
struct perfbuf_log *open_source(const char *source)
{
	char *path = source_path(source);
	struct perfbuf_log *log = perfbuf_log_open(path);

	if (!log)
		die("%s: %s", path, perfbuf_error());
	free(path);
	report_problems(log);
	if (!log->nr_buffers)
		die("%s: no perf buffer to read", log->path);
	return log;
}
