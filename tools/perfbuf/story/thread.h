/* SPDX-License-Identifier: GPL-2.0 */
/* What became of a thread in a core: the cause, its stack, and the trace up to the cause. */
#ifndef PERFBUF_STORY_THREAD_H
#define PERFBUF_STORY_THREAD_H

#include "code/unwind.h"
#include "trace/ending.h"

struct thread_story {
	const struct perfbuf_thread *thread;
	struct stack stack;

	/* The first fault, if a signal handler has run since; or NULL */
	const struct perfbuf_handled *handled;
	size_t origin;			/* the frame of the fault, or of the call that gave up */
	const char *called;		/* in the latter case, such as "abort"; or NULL */

	struct trace before_handler;
	struct ending ending;		/* its @trace is NULL if there is none */
};

/* Unwind the thread and find the cause. @unwinder may be NULL. */
void thread_story_open(struct thread_story *story, const struct perfbuf_thread *thread,
		       struct process_code *code, struct unwinder *unwinder);
/* Decode the thread's @trace up to the cause, and let it and the stack correct each other. */
void thread_story_add_trace(struct thread_story *story, struct scene *scene, struct trace *trace,
			    size_t wanted);
/* Returns whether all could be read. */
bool thread_story_close(struct thread_story *story);
/* The frame to blame, or NULL if the thread has not crashed */
const struct stack_frame *thread_story_culprit(const struct thread_story *story);

#endif /* PERFBUF_STORY_THREAD_H */
