/* SPDX-License-Identifier: GPL-2.0 */
/* The stacks of the threads in a core. */
#ifndef PERFBUF_CODE_UNWIND_H
#define PERFBUF_CODE_UNWIND_H

#include "code/process.h"

struct stack_frame {
	struct place place;
	__u64 sp;
	bool exact;		/* the place is where it was interrupted, and no return address */
	bool is_signal;		/* it stands between a handler and what that has interrupted */
	bool has_no_code;
	bool guessed;		/* by a frame pointer, since the frame before has no table */
	bool from_trace, is_tail_call;
};

struct stack {
	struct stack_frame *frames;	/* innermost first */
	size_t nr;
	bool complete;			/* the last one has no caller */
};

struct unwinder;

/* The code has been found. Returns NULL if this cannot be done. */
struct unwinder *unwinder_new(struct process_code *code);
void unwinder_free(struct unwinder *unwinder);

/* Fill the empty @stack. */
void unwind_thread(struct unwinder *unwinder, const struct perfbuf_thread *thread,
		   struct stack *stack);
/* Go on from the signal whose handler has started with the stack pointer @frame. */
void unwind_signal(struct unwinder *unwinder, __u64 frame, struct stack *stack);
/* The instruction that was interrupted by that signal. Returns whether that is known. */
bool signal_interrupted(const struct unwinder *unwinder, __u64 frame, __u64 *ip);

/* Go makes it seem that the faulting instruction has called this function. */
static inline bool is_go_fault(const struct stack_frame *frame)
{
	return frame->place.symbol && !strcmp(frame->place.symbol->name, "runtime.sigpanic");
}

/* A call can be the last instruction of its function, or of its line. */
static inline __u64 frame_instruction(const struct stack_frame *frame)
{
	return frame->place.address - !(frame->exact || frame->is_signal);
}

#endif /* PERFBUF_CODE_UNWIND_H */
