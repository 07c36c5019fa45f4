// SPDX-License-Identifier: GPL-2.0
#include <signal.h>

#include "story/callers.h"
#include "story/thread.h"

/* A report of a fatal error takes no more frames than this. */
#define REPORT_DEPTH	32

/* A pattern that ends in '*' stands for all names that start so. */
static bool matches(const char *name, const char * const *patterns)
{
	for (; name && *patterns; patterns++) {
		size_t length = strcspn(*patterns, "*");

		if (!strncmp(name, *patterns, length) &&
		    ((*patterns)[length] || !name[length] || starts_with(name + length, ".cold")))
			return true;
	}
	return false;
}

static const char *function_of(const struct stack_frame *frame)
{
	return frame->place.symbol ? frame->place.symbol->name : NULL;
}

/* The functions by which a program gives up */
static bool gives_up(const struct stack_frame *frame)
{
	static const char * const functions[] = {
		"abort", "raise", "gsignal", "__assert_fail", "__stack_chk_fail", "__chk_fail",
		"malloc_printerr", "__cxa_throw", "__cxa_rethrow", "__cxa_pure_virtual",
		"_Unwind_Resume", "std::terminate", "std::__throw_*", "core::panicking::*",
		"core::option::unwrap_failed", "core::option::expect_failed",
		"core::result::unwrap_failed", "std::panicking::begin_panic*",
		"std::process::abort", "runtime.gopanic", "runtime.goPanic*", "runtime.panic*",
		"runtime.throw", "runtime.fatal", "Py_FatalError", "_Py_FatalError*",
		"node::Abort", "node::Assert", "node::OnFatalError", "node::OOMErrorHandler", NULL
	};

	return matches(function_of(frame), functions);
}

/* These find the mistakes of their callers, as free() does. */
static bool is_in_runtime(const struct stack_frame *frame)
{
	static const char * const files[] = {
		"libc.so*", "libc-2.*", "ld-musl-*", "libstdc++.so*", "libc++.so*", "libc++abi.so*",
		"libgcc_s.so*", NULL
	};
	static const char * const functions[] = { "_int_free*", "free", "cfree", NULL };

	return matches(function_of(frame), functions) ||
	       (frame->place.file && matches(basename(frame->place.file), files));
}

static void find_call(struct thread_story *story)
{
	const struct stack_frame *frames = story->stack.frames;
	size_t end = MIN(story->stack.nr, story->origin + REPORT_DEPTH), caller = 0;

	for (size_t i = story->origin; i + 1 < end && !frames[i].is_signal; i++)
		if (gives_up(&frames[i]))
			caller = i + 1;
	while (caller && caller + 1 < story->stack.nr && is_in_runtime(&frames[caller]))
		caller++;
	if (!caller || frames[caller].is_signal)
		return;

	story->origin = caller;
	while (!function_of(&frames[caller - 1]))
		caller--;
	story->called = function_of(&frames[caller - 1]);
}

static bool is_of_cpu(const struct perfbuf_handled *handled)
{
	return handled->note.code > 0;
}

/* The frame that the signal has interrupted, or 0 */
static size_t find_interrupted(const struct stack *stack, const struct perfbuf_handled *handled)
{
	for (size_t i = 1; i < stack->nr; i++)
		if (stack->frames[i].exact && !stack->frames[i].is_signal &&
		    stack->frames[i - 1].sp - handled->note.frame - 1 < sizeof(__u64))
			return i;
	return 0;
}

static bool find_in_handler(struct thread_story *story, struct unwinder *unwinder, bool of_cpu)
{
	const struct perfbuf_thread *thread = story->thread;
	struct stack *stack = &story->stack;

	for (size_t i = 0; i < thread->nr_handled; i++) {
		const struct perfbuf_handled *each = &thread->handled[i];

		if (!(each->note.flags & PERF_NOTE_FAULT_IN_HANDLER) || is_of_cpu(each) != of_cpu)
			continue;
		if (unwinder && !find_interrupted(stack, each))
			unwind_signal(unwinder, each->note.frame, stack);
		story->handled = each;
		story->origin = find_interrupted(stack, each);
		return true;
	}
	return false;
}

/* The handler has returned: to let the instruction fault again, or in Go to a panic. */
static bool find_after_handler(struct thread_story *story, const struct unwinder *unwinder)
{
	const struct perfbuf_thread *thread = story->thread;
	const struct perfbuf_handled *last = NULL;
	__u64 ip;

	for (size_t i = 0; i < thread->nr_handled; i++)
		if (is_of_cpu(&thread->handled[i]))
			last = &thread->handled[i];
	if (!last || !unwinder)
		return false;

	for (size_t i = 0; i + 1 < story->stack.nr && !story->origin; i++)
		if (is_go_fault(&story->stack.frames[i]))
			story->origin = i + 1;
	if (story->origin ||
	    (signal_interrupted(unwinder, last->note.frame, &ip) && ip == thread->ip))
		story->handled = last;
	return story->handled;
}

void thread_story_open(struct thread_story *story, const struct perfbuf_thread *thread,
		       struct process_code *code, struct unwinder *unwinder)
{
	const struct perfbuf_process *process = code->binaries.process;
	int signal = process->signal, signal_code = process->signal_code;

	*story = (struct thread_story){ thread };
	if (unwinder)
		unwind_thread(unwinder, thread, &story->stack);
	if (find_in_handler(story, unwinder, true) || find_after_handler(story, unwinder) ||
	    find_in_handler(story, unwinder, false)) {
		signal = story->handled->note.signal;
		signal_code = story->handled->note.code;
	} else if (!thread->dumping) {
		return;
	}

	/* Some runtimes end with an instruction that traps. */
	if (signal_code <= 0 || signal == SIGILL || signal == SIGTRAP)
		find_call(story);
}

static struct trace *open_kept(struct thread_story *story, struct recording *recording,
			       const struct perfbuf_handled *handled)
{
	struct trace *trace = &story->before_handler;

	if (!handled || !trace_open(trace, recording->log, handled->buffer))
		return NULL;
	return recording_cut(recording, trace, 0) ? trace : NULL;
}

/* The stack no longer has the thrower of an exception that has been passed on. */
static struct sought_call call_to_seek(const struct thread_story *story)
{
	static const char * const passers[] = { "_Unwind_Resume", "__cxa_rethrow", NULL };

	return (struct sought_call){
		story->stack.frames[story->origin].place.address, matches(story->called, passers)
	};
}

/* abort() lets a handler return, and then raises the signal again. */
static struct trace *find_call_in(struct thread_story *story, struct scene *scene,
				  struct trace *trace, size_t wanted)
{
	const struct perfbuf_thread *thread = story->thread;
	struct ending earlier;
	struct trace *kept;

	ending_find_call(&story->ending, scene, trace, wanted, call_to_seek(story));
	if (story->ending.found || story->handled || !thread->nr_handled)
		return trace;

	kept = open_kept(story, scene->recording, &thread->handled[thread->nr_handled - 1]);
	if (!kept)
		return trace;
	ending_find_call(&earlier, scene, kept, wanted, call_to_seek(story));
	ending_free(earlier.found ? &story->ending : &earlier);
	if (!earlier.found)
		return trace;
	story->ending = earlier;
	return kept;
}

void thread_story_add_trace(struct thread_story *story, struct scene *scene, struct trace *trace,
			    size_t wanted)
{
	struct ending *ending = &story->ending;

	trace = open_kept(story, scene->recording, story->handled) ?: trace;
	if (story->called)
		trace = find_call_in(story, scene, trace, wanted);
	else
		ending_find(ending, scene, trace, wanted);
	ending->at_handler = trace == &story->before_handler;

	/* The calls of a trace that has ended earlier are not those on the stack. */
	if (story->origin < story->stack.nr && !trace->buffer->state && !ending->at_throw &&
	    (ending->at_handler || !story->handled))
		callers_reconcile(&story->stack, story->origin, ending);
}

bool thread_story_close(struct thread_story *story)
{
	ending_free(&story->ending);
	trace_close(&story->before_handler);
	free(story->stack.frames);
	return !story->before_handler.failed;
}

const struct stack_frame *thread_story_culprit(const struct thread_story *story)
{
	const struct stack_frame *frame;

	if ((!story->thread->dumping && !story->handled) || story->origin >= story->stack.nr)
		return NULL;

	/* An address with no code is the fault of whoever went there. */
	frame = &story->stack.frames[story->origin];
	return frame + (frame->has_no_code && story->origin + 1 < story->stack.nr);
}
