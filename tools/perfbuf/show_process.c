// SPDX-License-Identifier: GPL-2.0
/*
 * How each thread of a process got where it is. Threads are decoded in batches,
 * so that perf's limits hold for any number of them, and the first come at once.
 */
#include <fcntl.h>
#include <signal.h>

#include "code.h"
#include "decode.h"
#include "out.h"

#define BATCH		128
/* With more threads, only the first has its calls followed far back. */
#define FEW_THREADS	16
#define SHORT_PACKETS	128

struct batch {
	const struct process_view *view;
	size_t from, to;
};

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

/* Good until the next call. */
static const char *signal_name(int signal)
{
	static char name[32];

	if (sigabbrev_np(signal))
		snprintf(name, sizeof(name), "SIG%s", sigabbrev_np(signal));
	else
		snprintf(name, sizeof(name), "signal %d", signal);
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
		json_string("signal_name", signal_name(process->signal));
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
		out_printf(": killed by %s", signal_name(process->signal));
	if (process->signal && words)
		out_printf(", %s", words);
	if (process->has_fault)
		out_printf(": 0x%llx", process->fault_address);
	out_str("\n");
}

static void print_thread(const struct perfbuf_process *process, const struct perfbuf_thread *thread)
{
	const struct perfbuf_map *map = perfbuf_process_map(process, thread->ip);
	char *symbol = thread->has_ip ? symbol_at(process, thread->ip) : NULL;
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
		free(symbol);
		return;
	}
	print_title("\nthread", thread->tid, thread->name);
	if (thread->dumping)
		out_printf(" got %s", signal_name(process->signal));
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
	free(symbol);
}

static void show_thread(const struct process_view *view, const struct perfbuf_thread *thread)
{
	struct perfbuf_log log = *view->process->log;

	print_thread(view->process, thread);
	for (size_t i = 0; i < thread->nr_missing; i++)
		print_missing(&thread->missing[i]);
	log.buffers = thread->buffers;
	log.nr_buffers = thread->nr_buffers;
	view->show_records(&log, view->context);
	print_endings(thread->tid);
}

static bool show_batch(const char *directory, void *context)
{
	const struct batch *batch = context;
	const struct process_view *view = batch->view;
	const struct perfbuf_process *process = view->process;
	struct perfbuf_log traces = *process->log;
	bool good = true;

	traces.buffers = NULL;
	traces.nr_buffers = 0;
	for (size_t i = batch->from; i < batch->to; i++)
		for (size_t j = 0; j < process->threads[i]->nr_buffers; j++)
			if (is_branch_trace(process->threads[i]->buffers[j]))
				*append(traces.buffers, traces.nr_buffers) =
					process->threads[i]->buffers[j];
	if (traces.nr_buffers)
		good = decode_endings(&traces, NULL, view->last,
				      batch->from ? SHORT_PACKETS : TAIL_PACKETS, directory);
	for (size_t i = batch->from; i < batch->to; i++)
		show_thread(view, process->threads[i]);
	return good;
}

static int create_private(const char *path)
{
	return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static bool show_batches(const char *directory, void *context)
{
	struct batch batch = { .view = context };
	const struct perfbuf_process *process = batch.view->process;
	char *output = format("%s/process", directory);
	bool good = code_find(process, output, create_private);

	for (; batch.from < process->nr_threads; batch.from = batch.to) {
		batch.to = MIN(batch.from + BATCH, process->nr_threads);
		if (!batch.from && process->nr_threads > FEW_THREADS)
			batch.to = 1;
		good &= run_apart(directory, show_batch, &batch);
	}
	free(output);
	return good;
}

bool show_process(struct process_view *view)
{
	const struct perfbuf_process *process = view->process;

	(json_output ? json_process : text_process)(process);
	print_untraced(process);
	if (view->last && has_branches(process->log))
		return in_scratch_directory(process->log, show_batches, view);
	for (size_t i = 0; i < process->nr_threads; i++)
		show_thread(view, process->threads[i]);
	return true;
}
