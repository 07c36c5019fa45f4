/* SPDX-License-Identifier: GPL-2.0 */
/* Detaching an event so that each thread gets a buffer of its own. */
#ifndef _PERFBUF_THREAD_DETACH_H
#define _PERFBUF_THREAD_DETACH_H

#include <linux/perf_event.h>

struct file;

int perf_thread_detach(struct file *file, const struct perf_event_detach *args);

#endif /* _PERFBUF_THREAD_DETACH_H */
