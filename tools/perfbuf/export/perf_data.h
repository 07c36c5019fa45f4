/* SPDX-License-Identifier: GPL-2.0 */
/* The format of perf.data. */
#ifndef PERFBUF_EXPORT_PERF_DATA_H
#define PERFBUF_EXPORT_PERF_DATA_H

#include "trace/trace.h"
#include "util/outfile.h"

#define PERF_TOOL_FINISHED_ROUND	68
#define PERF_TOOL_AUXTRACE_INFO		70
#define PERF_TOOL_AUXTRACE		71

/* The sample_id of a record that is made up. */
struct origin {
	const struct perfbuf_event *event;	/* NULL for any */
	__u64 time;				/* 0 is before everything */
	__s32 cpu, pid, tid;
};

struct perf_data;

/* Returns NULL if @log has no events; that has been reported. */
struct perf_data *perf_data_new(const struct perfbuf_log *log);
void perf_data_begin(struct perf_data *data, struct outfile *file);
/* Close the file, and free @data. A failure has been reported. */
bool perf_data_end(struct perf_data *data);

/* Returns false if the record would outgrow its size field. */
bool perf_data_record(struct perf_data *data, const struct perfbuf_item *item);
/* Whether all samples of this @type can be given to perf_data_sample(), which adds nothing. */
bool perf_data_takes_samples(const struct perf_data *data, __u64 type);
void perf_data_sample(struct perf_data *data, const struct perf_event_header *record, __s32 cpu);
/* @body, then @string if any. The perf tool's own types have no @origin. */
void perf_data_make(struct perf_data *data, __u32 type, __u16 misc, const struct origin *origin,
		    const void *body, size_t size, const char *string);
void perf_data_aux(struct perf_data *data, struct trace *trace);

#endif /* PERFBUF_EXPORT_PERF_DATA_H */
