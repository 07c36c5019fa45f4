/* SPDX-License-Identifier: GPL-2.0 */
/* A recording as a perf.data file. */
#ifndef PERFBUF_EXPORT_PERF_H
#define PERFBUF_EXPORT_PERF_H

#include "export/perf_kernel.h"

/* Write all of @recording to @path. A failure has been reported, and so has what was lost. */
bool export_perf(struct recording *recording, struct output *output, const char *path);

#endif /* PERFBUF_EXPORT_PERF_H */
