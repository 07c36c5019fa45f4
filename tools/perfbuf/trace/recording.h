/* SPDX-License-Identifier: GPL-2.0 */
/* All that a log tells: its records, its traces, and the code that they ran through. */
#ifndef PERFBUF_TRACE_RECORDING_H
#define PERFBUF_TRACE_RECORDING_H

#include "code/kernel.h"
#include "code/process.h"
#include "trace/cut.h"

struct recording {
	struct perfbuf_log *log;
	struct perfbuf_stream *records;
	struct trace *traces;
	size_t nr_traces;
	enum switch_records switches;	/* once the traces have been cut */

	struct kernel_code kernel;	/* if it was traced */
	struct process_code process;	/* if the log is of one */
	struct programs programs;
};

/* One with no traces and no records yet */
void recording_init(struct recording *recording, struct perfbuf_log *log,
		    const struct code_options *options);
/*
 * Take the traces of @cpus, or with NULL all, then the records, and then the kernel's text
 * as it was in the end. Each is no older than the one before. A failure has been reported.
 */
bool recording_open(struct recording *recording, struct perfbuf_log *log, const char *cpus,
		    const struct code_options *options);
/* trace_cut(). Returns whether anything is left to decode. */
bool recording_cut(struct recording *recording, struct trace *trace, __u64 packets);
/* Add the generated code that the cut traces go through, if the kernel's memory is at hand. */
void recording_add_generated(struct recording *recording);
/* Whether some trace could not be read */
bool recording_failed(const struct recording *recording);
void recording_close(struct recording *recording);

#endif /* PERFBUF_TRACE_RECORDING_H */
