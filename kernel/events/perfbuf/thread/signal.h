/* SPDX-License-Identifier: GPL-2.0 */
/* The traces of a thread as they were at the faults that its signal handlers were given. */
#ifndef _PERFBUF_THREAD_SIGNAL_H
#define _PERFBUF_THREAD_SIGNAL_H

#include <uapi/linux/perf_buffer_thread.h>

struct perf_thread;

struct perf_handled {
	struct perf_note_fault	note;
	u64			time;
	unsigned long		alt_stack;	/* its low end, if the handler runs there */
	u32			mark;		/* a hash of the handler's frame */
	u64			aux_head;
	u8			trace[];	/* the bytes before that */
};

bool perf_handled_is_live(const struct perf_handled *fault, unsigned long sp, bool on_alt_stack);
void perf_handled_to_image(struct perf_thread *t, struct perf_handled *fault, void *image);
void perf_handled_forget(struct perf_thread *t);

#endif /* _PERFBUF_THREAD_SIGNAL_H */
