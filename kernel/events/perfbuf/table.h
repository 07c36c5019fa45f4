/* SPDX-License-Identifier: GPL-2.0 */
/* What lets the reader of a memory dump find the buffers. */
#ifndef _PERFBUF_TABLE_H
#define _PERFBUF_TABLE_H

#include <linux/perf_event.h>

struct perf_held;

#ifdef CONFIG_PERF_BUFFER_TABLE
int perf_table_prepare(struct perf_held *held);
void perf_table_note_desc(struct perf_held *held);
void perf_table_set_name(struct perf_held *held, const char *path);
#else
static inline int perf_table_prepare(struct perf_held *held) { return 0; }
static inline void perf_table_note_desc(struct perf_held *held) { }
static inline void perf_table_set_name(struct perf_held *held, const char *path) { }
#endif

#endif /* _PERFBUF_TABLE_H */
