// SPDX-License-Identifier: GPL-2.0
/* perfbuf show: each thread of a core or of a process. */
#include "cmd/show.h"
#include "trace/tasks.h"
#include "view/ending.h"
#include "view/process.h"
#include "view/traces.h"

static void show_thread_records(struct show *show, const struct perfbuf_process *process,
				const struct perfbuf_thread *thread)
{
	struct perfbuf_log own = *process->log;

	own.buffers = thread->buffers;
	own.nr_buffers = thread->nr_buffers;
	show->now->log = &own;
	show->now->stream = must(perfbuf_stream_new(&own, NULL));
	show_news(show);
	perfbuf_stream_free(show->now->stream);
	if (json_output || !show->last || !has_branches(&own))
		point_at_aux(show);
	show->now->log = process->log;
}

/* With --all, a trace that is shown up to the cause is then shown up to its end too. */
static bool show_thread(struct show *show, struct traces_view *traces, struct unwinder *unwinder,
			const struct perfbuf_thread *thread)
{
	struct trace *trace = traces->scene.history ? traces_view_of_thread(traces, thread->tid) :
						      NULL;
	struct process_code *code = &traces->recording.process;
	struct thread_story story;

	thread_story_open(&story, thread, code, unwinder);
	if (trace)
		thread_story_add_trace(&story, &traces->scene, trace, show->last);
	print_thread(code, &story);
	show_thread_records(show, code->binaries.process, thread);
	if (trace)
		print_ending(&traces->scene, &story.ending, &traces->lines);
	if (show->all && (story.ending.at_handler || story.ending.found))
		traces_view_print(traces, thread->tid);
	return thread_story_close(&story);
}

bool show_threads(struct show *show, struct perfbuf_log *log)
{
	const struct perfbuf_process *process = log->process;
	bool decode = show->last && has_branches(log), good = true;
	struct traces_view traces = {};
	struct process_code *code = &traces.recording.process;
	struct unwinder *unwinder;

	if (show->follow || show->cursor_path)
		die("%s: --follow and --cursor are for logs, not for a process", log->path);
	log_report_problems(log);
	print_process(process);
	recording_init(&traces.recording, log, &show->code);
	if (decode) {
		good = traces_view_open(&traces, log, NULL, &show->code, show->last);
	} else if (show->last && has_own_maps(log)) {
		process_code_find(code);
		code->lacking = false;
	}
	print_doubtful_binaries(code);
	unwinder = unwinder_new(code);
	sample_printer_set_process(show->samples, code);
	for (size_t i = 0; i < process->nr_threads; i++)
		good &= show_thread(show, &traces, unwinder, process->threads[i]);
	sample_printer_set_process(show->samples, NULL);
	unwinder_free(unwinder);
	if (!log->nr_buffers)
		pr_warn("%s: none of its traces is there", log->path);
	return traces_view_close(&traces) && good && log->nr_buffers && log_is_whole(log);
}
