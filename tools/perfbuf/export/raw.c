// SPDX-License-Identifier: GPL-2.0
#include "export/raw.h"

/* As much as makes outfile_write() pass it straight on */
#define BLOCK	(512 << 10)

void aux_write_bytes(struct outfile *file, struct trace *trace)
{
	char *block __free(free) = must(malloc(BLOCK));

	for (__u64 at = trace->from; at < trace->to; at += BLOCK) {
		size_t size = MIN(trace->to - at, BLOCK);

		trace_read(trace, block, at, size);
		outfile_write(file, block, size);
	}
}

bool export_aux(const struct perfbuf_log *log, struct output *output, const char *path)
{
	struct perfbuf_buffer *buffer = NULL;
	struct outfile *file;
	struct trace trace;
	bool good;

	for (size_t i = 0; i < log->nr_buffers; i++) {
		if (!log->buffers[i]->aux_size)
			continue;
		if (buffer)
			return pr_fail("%s: several buffers have an AUX ring; name one%s",
				       log->path, log->process ? " with --tid" : "");
		buffer = log->buffers[i];
	}
	if (!buffer)
		return pr_fail("%s: no AUX ring", log->path);
	if (!trace_open(&trace, log, buffer))
		return false;

	good = output_begin(output, path, false);
	if (good) {
		file = output_open(output, NULL);
		aux_write_bytes(file, &trace);
		good = outfile_close(file) && !trace.failed && output_commit(output);
	}
	trace_close(&trace);
	return good;
}
