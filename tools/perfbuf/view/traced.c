// SPDX-License-Identifier: GPL-2.0
#include <perfbuf_process.h>

#include "source/traced.h"
#include "util/json.h"
#include "view/traced.h"

#define NAME_WIDTH	16

/* The one thread that @process has stands for all. */
static void print_row(const struct perfbuf_process *process, size_t traced, size_t threads)
{
	const struct perfbuf_log *log = process->log;

	if (json_output) {
		json_begin("traced");
		json_int("pid", process->pid);
		json_string("name", process->name);
		json_uint("threads", threads);
		json_uint("traced_threads", traced);
		json_open("events", '[');
	} else {
		size_t width;

		out_printf("%-8d", process->pid);
		width = out_name(process->name);
		out_printf("%*s", (int)(NAME_WIDTH - MIN(width, NAME_WIDTH)), "");
		out_printf(" %-12s ", intern(traced == threads ? "%zu" : "%zu of %zu", traced,
					     threads));
	}
	for (size_t i = 0; i < log->nr_buffers && log->buffers[i]->nr_events; i++) {
		const char *name = log->buffers[i]->events[0]->name;

		if (json_output) {
			json_string(NULL, name);
			continue;
		}
		out_str(i ? ", " : "");
		out_name(name);
	}
	if (json_output) {
		json_close(']');
		json_end();
	} else {
		out_str("\n");
	}
}

static bool print_if_traced(__s32 pid, bool is_first)
{
	struct perfbuf_process *process = NULL;
	struct ids threads = threads_of(pid);
	size_t traced = 0;

	for (size_t i = 0; i < threads.nr; i++) {
		int nr = count_thread_buffers(pid, threads.list[i]);

		if (nr == -EACCES && i)
			break;
		traced += nr > 0;
		if (nr > 0 && !process)
			process = perfbuf_process_open(intern("/proc/%d", pid), threads.list[i]);
	}
	free(threads.list);
	if (!process)
		return false;

	if (is_first && !json_output)
		out_printf("\n%-8s%-*s %-12s %s\n", "PID", NAME_WIDTH, "COMMAND", "THREADS",
			   "EVENTS");
	print_row(process, traced, threads.nr);
	perfbuf_process_close(process);
	return true;
}

bool print_traced_processes(void)
{
	struct ids processes = all_processes();
	bool any = false;

	for (size_t i = 0; i < processes.nr; i++)
		any |= print_if_traced(processes.list[i], !any);
	free(processes.list);
	return any;
}
