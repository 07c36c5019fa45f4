/* SPDX-License-Identifier: GPL-2.0 */
/* Writing records to a held buffer. */
#ifndef _PERFBUF_WRITE_H
#define _PERFBUF_WRITE_H

#include <linux/perf_event.h>

struct kvec;
struct perf_held;

void perf_buffer_arm(struct perf_held *held);
int perf_buffer_drop(struct perf_buffer *rb);
int perf_buffer_write_parts(struct perf_buffer *rb, const struct kvec *parts, unsigned int size);

#endif /* _PERFBUF_WRITE_H */
