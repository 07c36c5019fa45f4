/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The kernel that was traced, as perf needs it: where it lay and, to decode a trace, its
 * symbols and its text. perf applies the log's pokes as it goes forward in time, so the
 * text has to be the one from before them.
 */
#ifndef PERFBUF_EXPORT_PERF_KERNEL_H
#define PERFBUF_EXPORT_PERF_KERNEL_H

#include "export/perf_data.h"
#include "trace/recording.h"
#include "util/output.h"

#define PERF_DATA_FILE	"data"

/* That of "perf record --kcore" */
extern const struct output_layout perf_layout;

/* In the form of /proc/kallsyms */
void write_kallsyms(struct outfile *file, const struct symbols *symbols);
/* A failure has been reported. */
bool perf_write_kernel(struct perf_data *data, struct output *output,
		       const struct recording *recording);

#endif /* PERFBUF_EXPORT_PERF_KERNEL_H */
