/* SPDX-License-Identifier: GPL-2.0 */
/* Writing records to a held buffer. */
#ifndef _PERFBUF_WRITE_H
#define _PERFBUF_WRITE_H

#include <linux/perf_event.h>

struct perf_held;

void perf_buffer_arm(struct perf_held *held);

#endif /* _PERFBUF_WRITE_H */
