/* SPDX-License-Identifier: GPL-2.0 */
/* Keeping memory in step with the rings that are to survive a reset. */
#ifndef _PERFBUF_FLUSH_H
#define _PERFBUF_FLUSH_H

#include "object.h"

#ifdef CONFIG_PERF_BUFFER_MEM
static inline bool perf_flush_needed(struct perf_held *held)
{
	return held->flush.marks;
}

void perf_flush_add(struct perf_held *held);
void perf_flush_remove(struct perf_held *held);
void perf_flush_claim(struct perf_held *held, bool direct);
void perf_flush_commit(struct perf_held *held);
void perf_flush_all(bool last);
void perf_flush_init(void *region, size_t size);
#else
static inline bool perf_flush_needed(struct perf_held *held) { return false; }
static inline void perf_flush_add(struct perf_held *held) { }
static inline void perf_flush_remove(struct perf_held *held) { }
static inline void perf_flush_claim(struct perf_held *held, bool direct) { }
static inline void perf_flush_commit(struct perf_held *held) { }
static inline void perf_flush_all(bool last) { }
#endif

/* For a part of the image that is not in a ring. Any context. */
static __always_inline void perf_held_flush(struct perf_held *held, void *start, size_t size)
{
	if (perf_flush_needed(held))
		arch_perf_mem_flush(start, size);
}

static __always_inline void perf_flush_control(struct perf_held *held)
{
	perf_held_flush(held, held->control, sizeof(*held->control));
}

#endif /* _PERFBUF_FLUSH_H */
