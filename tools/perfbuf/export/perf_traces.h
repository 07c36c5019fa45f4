/* SPDX-License-Identifier: GPL-2.0 */
/* The traces in perf.data, and what perf's decoders have to know about them. */
#ifndef PERFBUF_EXPORT_PERF_TRACES_H
#define PERFBUF_EXPORT_PERF_TRACES_H

#include "export/perf_data.h"
#include "trace/recording.h"
#include "trace/tasks.h"

void perf_write_traces(struct perf_data *data, struct recording *recording, struct tasks *tasks);

#endif /* PERFBUF_EXPORT_PERF_TRACES_H */
