// SPDX-License-Identifier: GPL-2.0
#include <signal.h>

#include "util/json.h"
#include "view/missing.h"
#include "view/place.h"
#include "view/process.h"
#include "view/stack.h"

/* A function may write so far under the stack pointer. */
#define STACK_REACH	4096

static const char *code_words(int signal, int code)
{
	static const struct {
		int signal, code;
		const char *words;
	} known[] = {
		{ SIGSEGV, SEGV_MAPERR,	"address not mapped" },
		{ SIGSEGV, SEGV_ACCERR,	"access not permitted" },
		{ SIGSEGV, SI_KERNEL,	"protection fault" },
		{ SIGBUS,  BUS_ADRALN,	"misaligned address" },
		{ SIGBUS,  BUS_ADRERR,	"nothing backs the address" },
		{ SIGBUS,  BUS_MCEERR_AR, "memory error" },
		{ SIGFPE,  FPE_INTDIV,	"integer division" },
		{ SIGILL,  ILL_ILLOPN,	"illegal instruction" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (known[i].signal == signal && known[i].code == code)
			return known[i].words;
	if (code == SI_TKILL)
		return "sent to one thread, as by abort() or raise()";
	return code == SI_USER || code == SI_QUEUE ? "sent by a process" : NULL;
}

struct signal_name {
	char text[32];
};

static struct signal_name signal_name(int signal)
{
	struct signal_name name;

	if (sigabbrev_np(signal))
		snprintf(name.text, sizeof(name.text), "SIG%s", sigabbrev_np(signal));
	else
		snprintf(name.text, sizeof(name.text), "signal %d", signal);
	return name;
}

static void json_process(const struct perfbuf_process *process)
{
	static const char * const kinds[] = {
		[PERFBUF_PROCESS_CORE] = "core",
		[PERFBUF_PROCESS_LIVE] = "live",
		[PERFBUF_PROCESS_COPY] = "copy",
	};

	json_begin("process");
	json_string("source", kinds[process->kind]);
	json_int("pid", process->pid);
	json_string("name", process->name);
	json_uint("threads", process->nr_threads);
	json_bool("truncated", process->size < process->full_size);
	if (process->signal) {
		json_int("signal", process->signal);
		json_string("signal_name", signal_name(process->signal).text);
		json_int("signal_code", process->signal_code);
	}
	if (process->has_fault)
		json_hex("addr", process->fault_address);
	json_end();
}

static void print_title(const char *what, __s32 number, const char *name)
{
	out_printf("%s %d", what, number);
	if (*name) {
		out_str(" (");
		out_name(name);
		out_str(")");
	}
}

static void text_process(const struct perfbuf_process *process)
{
	const char *words = code_words(process->signal, process->signal_code);

	print_title("process", process->pid, process->name);
	if (process->signal)
		out_printf(": killed by %s", signal_name(process->signal).text);
	if (process->signal && words)
		out_printf(", %s", words);
	if (process->has_fault)
		out_printf(": 0x%llx", process->fault_address);
	out_str("\n");
}

void print_process(const struct perfbuf_process *process)
{
	(json_output ? json_process : text_process)(process);
	print_untraced(process);
}

void print_doubtful_binaries(const struct process_code *code)
{
	static const char * const problems[] = {
		[BINARY_UNCHECKED] = "unchecked",
		[BINARY_DIFFERS] = "differs",
		[BINARY_MISSING] = "missing",
	};

	for (size_t i = 0; i < code->nr_doubts && json_output; i++) {
		const struct binary *binary = code->doubts[i];
		const struct program *program = binary->program;

		json_begin("binary");
		json_string("path", binary->mapped);
		json_string("file", binary->file);
		json_string("problem", problems[binary->verdict]);
		if (binary->id.size)
			json_string("build_id", build_id_text(&binary->id).text);
		if (program && program_build_id(program)->size)
			json_string("file_build_id", build_id_text(program_build_id(program)).text);
		json_end();
	}
}

static void json_cause(const struct thread_story *story)
{
	const struct stack_frame *culprit = thread_story_culprit(story);
	const struct perf_note_fault *fault = story->handled ? &story->handled->note : NULL;

	if (!culprit && !fault)
		return;
	json_open("cause", '{');
	if (culprit)
		json_place("ip", "", &culprit->place);
	if (culprit && culprit->place.symbol)
		json_string("function", culprit->place.symbol->name);
	if (story->called)
		json_string("called", story->called);
	if (fault) {
		json_int("signal", fault->signal);
		json_string("signal_name", signal_name(fault->signal).text);
		json_int("signal_code", fault->code);
	}
	if (fault && fault->code > 0 && fault->code != SI_KERNEL)
		json_hex("addr", fault->addr);
	json_close('}');
}

/* Unless the heading has said it all */
static void text_cause(const struct thread_story *story)
{
	const struct stack_frame *culprit = thread_story_culprit(story);
	const struct perf_note_fault *fault = story->handled ? &story->handled->note : NULL;
	const char *words = fault ? code_words(fault->signal, fault->code) : NULL;

	if (!fault && (!culprit || culprit == story->stack.frames))
		return;
	out_colour(BOLD);
	out_str("  cause: ");
	if (culprit)
		out_place(&culprit->place);
	else
		out_str("the thread");
	if (story->called) {
		out_str(" called ");
		out_function(story->called);
	} else if (culprit && culprit != &story->stack.frames[story->origin]) {
		out_printf(" went to 0x%llx", culprit[-1].place.address);
	} else if (fault) {
		out_printf(" got %s%s%s", signal_name(fault->signal).text, words ? ", " : "",
			   words ?: "");
		if (fault->code > 0 && fault->code != SI_KERNEL)
			out_printf(": 0x%llx", fault->addr);
	}
	out_colour(PLAIN);
	if (fault)
		out_printf("; then the handler of %s ran", signal_name(fault->signal).text);
	out_str("\n");
}

/* The fault is just under the innermost frame, on a page that is not the stack's. */
static bool has_overflowed(const struct perfbuf_process *process, const struct thread_story *story)
{
	const struct stack *stack = &story->stack;

	return story->thread->dumping && process->signal == SIGSEGV && process->has_fault &&
	       stack->nr > 1 && process->fault_address < stack->frames[1].sp &&
	       process->fault_address + STACK_REACH >= stack->frames[0].sp;
}

static void json_heading(const struct process_code *code, const struct thread_story *story,
			 const struct place *ip, const char *file)
{
	const struct perfbuf_thread *thread = story->thread;

	json_begin("thread");
	json_int("tid", thread->tid);
	json_string("name", thread->name);
	json_bool("crashed", thread->dumping);
	json_uint("buffers", thread->nr_buffers);
	if (thread->has_ip)
		json_place("ip", "", ip);
	if (file)
		json_string("file", file);
	json_cause(story);
	print_thread_stack(code, story);
	json_end();
}

static void print_heading(struct process_code *code, const struct thread_story *story)
{
	const struct perfbuf_process *process = code->binaries.process;
	const struct perfbuf_thread *thread = story->thread;
	const struct perfbuf_map *map = perfbuf_process_map(process, thread->ip);
	const char *file = !map || !thread->has_ip ? NULL : map->vdso ? "[vdso]" : map->path;
	struct place ip = { thread->ip };

	process_code_name(code, &ip);
	if (json_output)
		return json_heading(code, story, &ip, file);
	print_title("\nthread", thread->tid, thread->name);
	if (thread->dumping)
		out_printf(" got %s", signal_name(process->signal).text);
	if (thread->has_ip)
		out_printf(" at 0x%llx", thread->ip);
	if (ip.symbol) {
		out_str(", ");
		out_place(&ip);
	}
	if (file) {
		out_str(" in ");
		out_name(file);
	}
	if (thread->has_ip && !(map && map->executable))
		out_str(process_code_was_other(code, thread->ip, 0) ?
			", where the code has been unloaded" : ", where there is no code");
	if (has_overflowed(process, story))
		out_str(": the stack has overflowed");
	out_str("\n");
	text_cause(story);
	print_thread_stack(code, story);
	if (!thread->nr_buffers && !thread->nr_missing)
		out_printf("tid %d: %s\n", thread->tid,
			   process->notes_lost || process->log->nr_problems ?
			   "not traced, or its notes are lost" : "not traced");
}

void print_thread(struct process_code *code, const struct thread_story *story)
{
	print_heading(code, story);
	for (size_t i = 0; i < story->thread->nr_missing; i++)
		print_missing(&story->thread->missing[i]);
}
