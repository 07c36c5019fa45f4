/* SPDX-License-Identifier: GPL-2.0 */
/* Attaching an event to a held buffer. */
#ifndef _PERFBUF_ATTACH_H
#define _PERFBUF_ATTACH_H

#include <linux/perf_event.h>

struct perf_held;

int perf_buffer_describe_event(struct perf_held *held, struct perf_event *event,
			       const struct perf_access *access);
int perf_event_attach_twin(struct perf_event *event, struct perf_buffer *rb, u64 id);

#endif /* _PERFBUF_ATTACH_H */
