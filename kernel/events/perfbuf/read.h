/* SPDX-License-Identifier: GPL-2.0 */
/* Copying from rings that are being written. */
#ifndef _PERFBUF_READ_H
#define _PERFBUF_READ_H

#include <linux/perf_event.h>

/* A consistent view of the writer's counters. */
struct perf_position {
	u64	head;		/* bytes that are complete */
	u64	records;	/* in those bytes if @exact, else no fewer */
	bool	exact;
};

struct perf_position perf_buffer_position(struct perf_buffer *rb);
/* After a copy: the end of what the writer may have touched meanwhile */
u64 perf_buffer_reserved(struct perf_buffer *rb);
void perf_buffer_copy_data(void *to, struct perf_buffer *rb, unsigned long offset, size_t size);
void perf_buffer_copy_aux(void *to, struct perf_buffer *rb, unsigned long offset, size_t size);
u64 perf_buffer_reader_position(struct perf_buffer_reader *reader);

#endif /* _PERFBUF_READ_H */
