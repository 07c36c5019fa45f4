/* SPDX-License-Identifier: GPL-2.0 */
/* The descriptor: the records by which a buffer describes itself. */
#ifndef _PERFBUF_DESC_H
#define _PERFBUF_DESC_H

#include <linux/perf_event.h>

struct perf_held;

/* The records that start every descriptor, and that change in place. */
struct perf_desc_head {
	struct perf_desc_buffer	buffer;
	struct perf_desc_clock	clock;
	struct perf_desc_gaps	gaps;
};

/* So does this one, but it is the same for all buffers of one clock. */
struct perf_desc_start {
	struct perf_desc_head		head;
	struct perf_desc_wall_clock	wall;
};

extern unsigned int perf_clock_epoch;

int perf_desc_init(struct perf_held *held);
void perf_desc_free(struct perf_held *held);
int perf_desc_add_page(struct perf_held *held);
int perf_desc_append(struct perf_held *held, const void *records, size_t size);
int perf_desc_add_source(struct perf_held *held, const struct perf_buffer_source *source,
			 u64 id, bool kernel);
int perf_desc_add_pmu_info(struct perf_held *held, struct perf_event *event);
int perf_desc_add_filter(struct perf_held *held, u64 id, const char *filter);
int perf_desc_add_pid_ns(struct perf_held *held, struct pid_namespace *ns);
void perf_desc_set_clock(struct perf_held *held, int clockid, u64 (*clock)(void));
void perf_desc_set_task(struct perf_held *held, struct pid_namespace *ns);
void perf_desc_refresh(struct perf_held *held);
void perf_desc_set_state(struct perf_held *held, u32 set, u32 clear, bool gap);
void perf_desc_aux_reset(struct perf_held *held);
void perf_desc_copy(struct perf_held *held, void *image);
unsigned int perf_desc_save(struct perf_held *held, struct perf_desc_head *desc);
void perf_desc_load(struct perf_held *held, const struct perf_desc_head *desc, unsigned int epoch);

#endif /* _PERFBUF_DESC_H */
