// SPDX-License-Identifier: GPL-2.0
#include <signal.h>

#include "util/json.h"
#include "view/ending.h"
#include "view/missing.h"
#include "view/process.h"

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
	return code == SI_USER || code == SI_TKILL || code == SI_QUEUE ? "sent by a process" : NULL;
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

static char *name_of_ip(struct process_code *code, const struct perfbuf_thread *thread)
{
	struct place place = {};

	if (thread->has_ip)
		place.symbol = process_code_symbol(code, thread->ip, &place.offset);
	return place.symbol ? place_name(&place) : NULL;
}

static void print_heading(struct process_code *code, const struct perfbuf_thread *thread)
{
	char *symbol __free(free) = name_of_ip(code, thread);
	const struct perfbuf_process *process = code->binaries.process;
	const struct perfbuf_map *map = perfbuf_process_map(process, thread->ip);
	const char *file = !map || !thread->has_ip ? NULL : map->vdso ? "[vdso]" : map->path;

	if (json_output) {
		json_begin("thread");
		json_int("tid", thread->tid);
		json_string("name", thread->name);
		json_bool("crashed", thread->dumping);
		json_uint("buffers", thread->nr_buffers);
		if (thread->has_ip)
			json_hex("ip", thread->ip);
		if (symbol)
			json_string("symbol", symbol);
		if (file)
			json_string("file", file);
		json_end();
		return;
	}
	print_title("\nthread", thread->tid, thread->name);
	if (thread->dumping)
		out_printf(" got %s", signal_name(process->signal).text);
	if (thread->has_ip)
		out_printf(" at 0x%llx", thread->ip);
	if (symbol) {
		out_str(", ");
		out_name(symbol);
	}
	if (file) {
		out_str(" in ");
		out_name(file);
	}
	if (thread->has_ip && !(map && map->executable))
		out_str(", where there is no code");
	out_str("\n");
	if (!thread->nr_buffers && !thread->nr_missing)
		out_printf("tid %d: %s\n", thread->tid,
			   process->notes_lost || process->log->nr_problems ?
			   "not traced, or its notes are lost" : "not traced");
}

void print_thread(struct process_code *code, const struct perfbuf_thread *thread)
{
	print_heading(code, thread);
	for (size_t i = 0; i < thread->nr_missing; i++)
		print_missing(&thread->missing[i]);
}
