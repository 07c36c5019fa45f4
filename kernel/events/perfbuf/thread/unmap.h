/* SPDX-License-Identifier: GPL-2.0 */
/* Where a process has unmapped code. */
#ifndef _PERFBUF_THREAD_UNMAP_H
#define _PERFBUF_THREAD_UNMAP_H

#include <uapi/linux/perf_buffer_thread.h>

struct perf_thread;
struct task_struct;

struct perf_unmapped {
	unsigned int			nr;
	struct perf_note_unmapped	ranges[20];
};

void perf_unmapped_copy(struct perf_unmapped *to, struct task_struct *task, bool of_process);
void perf_unmapped_forget(struct perf_thread *t);

#endif /* _PERFBUF_THREAD_UNMAP_H */
