/* SPDX-License-Identifier: GPL-2.0 */
/* Holding back the events of a buffer, and letting them go on. */
#ifndef _PERFBUF_STATE_H
#define _PERFBUF_STATE_H

#include <linux/perf_event.h>

struct perf_event *perf_buffer_next_event(struct perf_buffer *rb, struct perf_event *prev);
void perf_event_follow_buffer(struct perf_event *event);
void perf_event_track(struct perf_event *event);
void perf_event_untrack(struct perf_event *event);
void __perf_buffer_set_state(struct perf_buffer *rb, u32 set, u32 clear);
void perf_buffer_end(struct perf_buffer *rb);

#endif /* _PERFBUF_STATE_H */
