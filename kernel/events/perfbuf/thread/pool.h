/* SPDX-License-Identifier: GPL-2.0 */
/* Keeping only the buffers of a user's running threads pinned. */
#ifndef _PERFBUF_THREAD_POOL_H
#define _PERFBUF_THREAD_POOL_H

#include <linux/err.h>

struct perf_pool;
struct perf_thread;

#ifdef CONFIG_PERF_THREADS_PAGEABLE
struct perf_pool *perf_pool_get(void);
void perf_pool_put(struct perf_pool *pool);
int perf_pool_pin(struct perf_thread *t);
void perf_pool_pin_current(struct perf_pool *pool);
void perf_pool_forget(struct perf_thread *t);
#else
static inline struct perf_pool *perf_pool_get(void) { return ERR_PTR(-EINVAL); }
static inline void perf_pool_put(struct perf_pool *pool) { }
static inline int perf_pool_pin(struct perf_thread *t) { return -EINVAL; }
static inline void perf_pool_pin_current(struct perf_pool *pool) { }
static inline void perf_pool_forget(struct perf_thread *t) { }
#endif

#endif /* _PERFBUF_THREAD_POOL_H */
