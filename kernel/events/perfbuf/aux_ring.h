/* SPDX-License-Identifier: GPL-2.0 */
/* The AUX ring of a held buffer. */
#ifndef _PERFBUF_AUX_RING_H
#define _PERFBUF_AUX_RING_H

#include <linux/perf_event.h>

bool perf_buffer_has_aux_writer(struct perf_buffer *rb);
int perf_buffer_alloc_aux_pages(struct perf_buffer *rb, int nr_pages);
int perf_buffer_aux_connect(struct perf_buffer *rb, struct perf_event *event);
void perf_buffer_aux_disconnect(struct perf_buffer *rb);

#endif /* _PERFBUF_AUX_RING_H */
