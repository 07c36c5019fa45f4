/* SPDX-License-Identifier: GPL-2.0 */
/* The history of the wall clock. */
#ifndef _PERFBUF_CLOCK_H
#define _PERFBUF_CLOCK_H

#include <linux/perf_event.h>

int perf_wall_clock_start(struct work_struct *changed);
void perf_wall_clock_copy(struct perf_desc_wall_clock *wall, int clockid, unsigned int *seen);

#endif /* _PERFBUF_CLOCK_H */
