/* SPDX-License-Identifier: GPL-2.0 */
/* The bytes of one AUX ring. */
#ifndef PERFBUF_TRACE_TRACE_H
#define PERFBUF_TRACE_TRACE_H

#include "source/log.h"

/* A CPU goes over to another task. */
struct task_change {
	__u64 time;			/* it has not happened before this, ... */
	__u64 settled;			/* ... and it has by this time */
	__s32 pid, tid;
	bool is_switch;			/* the CPU ran the kernel's context switch for it */
	bool inferred;			/* no record tells of it */
};

struct trace {
	const struct perfbuf_log *log;
	const struct perfbuf_buffer *buffer;
	struct perfbuf_aux *aux;
	__u64 from, to;			/* the bytes that can be decoded */
	__u64 confirmed;		/* of aux->doubtful, by fitting the code */
	__u64 oldest;			/* the time of its first PSB, or 0 */
	__u8 *bytes;			/* in place of @aux's, if guests were taken out */
	__u64 nr_guests;		/* their stretches */
	bool failed;			/* it could not be read; that has been reported */

	struct task_change *changes;	/* oldest first */
	size_t nr_changes;
};

static inline bool is_pt(const struct perfbuf_buffer *buffer)
{
	return buffer->aux_size && buffer->pmu_kind == PERF_DESC_PMU_INTEL_PT;
}

static inline bool is_bts(const struct perfbuf_buffer *buffer)
{
	return buffer->aux_size && buffer->pmu_kind == PERF_DESC_PMU_INTEL_BTS;
}

bool has_branches(const struct perfbuf_log *log);
/* The event that writes the AUX ring, or NULL. */
const struct perfbuf_event *aux_event(const struct perfbuf_buffer *buffer);

/* A failure has been reported. */
bool trace_open(struct trace *trace, const struct perfbuf_log *log, struct perfbuf_buffer *buffer);
void trace_close(struct trace *trace);
/* After a failure, this gives zeros and sets @trace->failed. */
void trace_read(struct trace *trace, void *to, __u64 offset, size_t size);
/* The same, into memory that the caller frees */
__u8 *trace_copy(struct trace *trace, __u64 offset, size_t size);
/* Whether a change of task begins at or after the time @from, and before @until */
bool trace_has_change(const struct trace *trace, __u64 from, __u64 until);

#endif /* PERFBUF_TRACE_TRACE_H */
