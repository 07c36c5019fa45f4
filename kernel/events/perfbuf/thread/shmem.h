/* SPDX-License-Identifier: GPL-2.0 */
/* Moving the buffer of a thread to shmem and back. */
#ifndef _PERFBUF_THREAD_SHMEM_H
#define _PERFBUF_THREAD_SHMEM_H

#include <linux/types.h>

struct perf_thread;

int perf_thread_unpin(struct perf_thread *t);
int perf_thread_unpin_own(struct perf_thread *t);
int perf_thread_pin(struct perf_thread *t);
int perf_thread_copy_unpinned(struct perf_thread *t, void *image);
void perf_thread_free_unpinned(struct perf_thread *t);

#endif /* _PERFBUF_THREAD_SHMEM_H */
