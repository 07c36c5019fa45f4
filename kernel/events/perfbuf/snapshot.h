/* SPDX-License-Identifier: GPL-2.0 */
/* A consistent copy of a whole buffer. */
#ifndef _PERFBUF_SNAPSHOT_H
#define _PERFBUF_SNAPSHOT_H

#include <linux/perf_event.h>

struct perf_account;

void perf_buffer_copy_rings(struct perf_buffer *rb, void *image);
ssize_t perf_buffer_snapshot(struct perf_buffer *rb, bool pause, struct perf_account *account,
			     void **image);

#endif /* _PERFBUF_SNAPSHOT_H */
