/* SPDX-License-Identifier: GPL-2.0 */
/* Letting reclaim have the buffers of threads. The caller holds perf_thread::lock. */
#ifndef _PERFBUF_THREAD_RECLAIM_H
#define _PERFBUF_THREAD_RECLAIM_H

#include <linux/errno.h>

struct perf_thread;

#ifdef CONFIG_PERF_THREADS_PAGEABLE
void perf_pageable_init(struct perf_thread *t);
int perf_pageable_load(struct perf_thread *t);
void perf_pageable_load_or_run_on(struct perf_thread *t);
void perf_pageable_forget(struct perf_thread *t);
#else
static inline void perf_pageable_init(struct perf_thread *t) { }
static inline int perf_pageable_load(struct perf_thread *t) { return -EINVAL; }
static inline void perf_pageable_load_or_run_on(struct perf_thread *t) { }
static inline void perf_pageable_forget(struct perf_thread *t) { }
#endif

#endif /* _PERFBUF_THREAD_RECLAIM_H */
