/* SPDX-License-Identifier: GPL-2.0 */
/* The bare bytes of a trace. */
#ifndef PERFBUF_EXPORT_RAW_H
#define PERFBUF_EXPORT_RAW_H

#include "trace/trace.h"
#include "util/output.h"

/* Those from trace->from to trace->to */
void aux_write_bytes(struct outfile *file, struct trace *trace);
/* Write the one AUX ring of @log to @path. A failure has been reported. */
bool export_aux(const struct perfbuf_log *log, struct output *output, const char *path);

#endif /* PERFBUF_EXPORT_RAW_H */
