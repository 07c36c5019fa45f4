/* SPDX-License-Identifier: GPL-2.0 */
/* The names and maps of tasks in perf.data. */
#ifndef PERFBUF_EXPORT_PERF_TASKS_H
#define PERFBUF_EXPORT_PERF_TASKS_H

#include "export/perf_data.h"
#include "trace/recording.h"
#include "trace/tasks.h"
#include "util/output.h"

/* It writes a record for each name and map. */
struct task_sink perf_task_sink(struct perf_data *data);

/*
 * The threads of a process, and its code. What no file has is copied to @path".code".
 * A failure has been reported.
 */
bool perf_write_process(struct perf_data *data, struct output *output, const char *path,
			const struct recording *recording);

#endif /* PERFBUF_EXPORT_PERF_TASKS_H */
