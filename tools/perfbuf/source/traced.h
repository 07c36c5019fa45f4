/* SPDX-License-Identifier: GPL-2.0 */
/* The threads of the running processes, and whether they have buffers. */
#ifndef PERFBUF_SOURCE_TRACED_H
#define PERFBUF_SOURCE_TRACED_H

#include "util/util.h"

struct ids {
	__s32 *list;			/* in ascending order; the caller frees it */
	size_t nr;
};

struct ids all_processes(void);
/* None if there is no such process */
struct ids threads_of(__s32 pid);
/* The thread's perf_buffers file, or -1 with errno set */
int open_thread_buffers(__s32 pid, __s32 tid);
/* How many of the thread's events have buffers that the caller may know of; or -errno */
int count_thread_buffers(__s32 pid, __s32 tid);

#endif /* PERFBUF_SOURCE_TRACED_H */
