/* SPDX-License-Identifier: GPL-2.0 */
/* The list of the buffers that are meant to survive a reset. */
#ifndef _PERFBUF_ROSTER_H
#define _PERFBUF_ROSTER_H

#include <linux/perf_event.h>

struct perf_held;
struct perf_mem_header;

unsigned int perf_roster_max_entries(void);
size_t perf_roster_size(size_t size);
void perf_roster_init(struct perf_mem_header *header);

/* All but the first do nothing for a buffer that is not in the roster. */
#ifdef CONFIG_PERF_BUFFER_MEM
void perf_roster_add(struct perf_held *held);
void perf_roster_describe(struct perf_held *held, const struct perf_buffer_source *source,
			  bool direct);
void perf_roster_set_name(struct perf_held *held, const char *path);
void perf_roster_count(struct perf_held *held);
void perf_roster_remove(struct perf_held *held);
#else
static inline void perf_roster_add(struct perf_held *held) { }
static inline void perf_roster_describe(struct perf_held *held,
					const struct perf_buffer_source *source, bool direct) { }
static inline void perf_roster_set_name(struct perf_held *held, const char *path) { }
static inline void perf_roster_count(struct perf_held *held) { }
static inline void perf_roster_remove(struct perf_held *held) { }
#endif

#endif /* _PERFBUF_ROSTER_H */
