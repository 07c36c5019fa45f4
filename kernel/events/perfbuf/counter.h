/* SPDX-License-Identifier: GPL-2.0 */
/* A new buffer that fits an event. */
#ifndef _PERFBUF_COUNTER_H
#define _PERFBUF_COUNTER_H

#include <linux/perf_event.h>

struct perf_buffer *perf_buffer_alloc_for(struct perf_event *event,
					  const struct perf_buffer_params *params);

#endif /* _PERFBUF_COUNTER_H */
