// SPDX-License-Identifier: GPL-2.0
/* perfbuf show: a log's records, oldest first; or the story of a boot. */
#include "cmd/code.h"
#include "cmd/source.h"
#include "errors/witness.h"
#include "source/boot.h"
#include "source/cursor.h"
#include "source/follow.h"
#include "trace/tasks.h"
#include "util/parse.h"
#include "view/buffer.h"
#include "view/ending.h"
#include "view/fault.h"
#include "view/mce.h"
#include "view/process.h"
#include "view/ras.h"
#include "view/sample.h"
#include "view/story.h"
#include "view/summary.h"
#include "view/traces.h"
#include "view/verdict.h"

/* At most this many items are shown again after a kill. */
#define CURSOR_INTERVAL	4096
#define LAST_DEFAULT	20
#define LAST_MAX	100000

/* One of the logs that are shown */
struct shown {
	const char *name;
	struct perfbuf_log *log;
	struct perfbuf_stream *stream;
	struct cursor_file *cursor;
};

struct show {
	struct shown *now;
	const struct shown *headed;	/* the last heading was of this one */
	struct follower *follower;
	struct sample_printer *samples;
	struct witnesses witnesses;
	struct summary counts;
	enum severity severity;		/* the least that is shown; INFO for all records */
	struct code_options code;
	const char *cpus, *cursor_path;
	unsigned long long last;
	__u64 since;
	bool summary, follow, several, all;
};

/* With several logs, a heading tells which of them the lines that follow are from. */
static void print_heading(struct show *show)
{
	bool first = !show->headed;

	if (!show->several || show->headed == show->now)
		return;
	show->headed = show->now;
	if (json_output) {
		json_begin("begin");
		json_string("log", show->now->name);
		json_end();
		return;
	}
	out_str(first ? "log " : "\nlog ");
	out_name(show->now->name);
	out_str("\n");
}

static bool selected(const struct show *show, const struct perfbuf_item *item, long long cpu)
{
	__u64 last = item->realtime;

	if (item->type == PERFBUF_GAP)
		last = perfbuf_buffer_realtime(item->buffer, item->gap->end);
	else if (item->type != PERFBUF_RECORD)
		last = loss_of(item).realtime;
	if (last && last < show->since)
		return false;
	if (!show->cpus || (cpu < 0 && item->type != PERFBUF_RECORD))
		return true;
	return cpu_list_has(show->cpus, cpu);
}

/* The state of an archive's part, or of a CPU that has not been online since the log was made */
static bool is_no_news(const struct perfbuf_item *item)
{
	const struct perfbuf_buffer *buffer = item->buffer;

	return item->type == PERFBUF_STATE &&
	       (buffer->flags & PERF_BUFFER_PART ||
		(buffer->state == PERF_BUFFER_STATE_OFFLINE && buffer->kind < PERFBUF_MCE &&
		 !buffer->gaps.count));
}

static void show_error(struct show *show, const struct perfbuf_item *item, struct hw_error *error)
{
	unsigned int ways;

	if (!selected(show, item, error->cpu))
		return;
	ways = witnesses_ask(&show->witnesses, item, error);
	if (!ways || error->severity < show->severity)
		return;
	if (show->summary)
		return summary_add(&show->counts, item->realtime, error);
	print_heading(show);
	(item->buffer->kind == PERFBUF_MCE ? print_mce : print_ras)(item, error, ways);
}

static bool is_lost_errors(const struct perfbuf_item *item)
{
	return holds_errors(item->buffer) && item->type != PERFBUF_GAP &&
	       item->type != PERFBUF_STATE;
}

static void print_record(const struct show *show, const struct perfbuf_item *item)
{
	struct note note;

	if (!note_read(&note, item))
		return print_sample(show->samples, item);
	print_note(&note);
	free(note.frames);
}

static void show_item(struct show *show, const struct perfbuf_item *item)
{
	struct hw_error error;

	if (error_read(&error, item))
		return show_error(show, item, &error);
	if (!selected(show, item, item->cpu) || is_no_news(item) ||
	    (item->type == PERFBUF_RECORD && item->record->type != PERF_RECORD_SAMPLE))
		return;
	if ((show->summary || show->severity) &&
	    (!is_lost_errors(item) || (show->severity > CORRECTED && !item->uncorrected_most)))
		return;
	if (show->summary)
		return summary_add_loss(&show->counts, item);

	print_heading(show);
	if (item->type == PERFBUF_GAP)
		print_gap(item->buffer, item->gap);
	else if (item->type == PERFBUF_STATE)
		print_state(item->buffer);
	else if (item->type != PERFBUF_RECORD)
		print_loss(item);
	else
		print_record(show, item);
}

/* The cursor moves only past what has been written out. */
static void checkpoint(const struct shown *shown)
{
	if (!out_flush() || (shown->cursor && !cursor_save(shown->cursor)))
		finish(false);
}

static void show_news(struct show *show)
{
	const struct shown *now = show->now;
	const struct perfbuf_item *item;
	size_t nr = 0;
	int ret;

	if (now->cursor && !cursor_seek(now->cursor))
		finish(false);
	if (perfbuf_stream_refresh(now->stream))
		finish(log_fail(now->log));
	if (now->log->live)
		witnesses_refresh(&show->witnesses);
	while ((ret = perfbuf_stream_next(now->stream, &item)) > 0) {
		show_item(show, item);
		if (!(++nr % CURSOR_INTERVAL) && ((now->cursor && !show->summary) || out_failed()))
			checkpoint(now);
	}
	if (ret)
		finish(log_fail(now->log));
	if (!show->summary)
		checkpoint(now);
}

static void point_at_aux(struct show *show)
{
	const struct perfbuf_log *log = show->now->log;

	for (size_t i = 0; i < log->nr_buffers; i++) {
		const struct perfbuf_buffer *buffer = log->buffers[i];
		int cpu = buffer->desc.cpu;

		if (!buffer->aux_size || (show->cpus && cpu >= 0 && !cpu_list_has(show->cpus, cpu)))
			continue;
		print_heading(show);
		print_aux(buffer);
	}
}

/* Those that only serve others are left to "list". */
static void show_stand_ins(struct show *show)
{
	const struct perfbuf_log *log = show->now->log;

	for (size_t i = 0; i < log->nr_stand_ins; i++) {
		struct perfbuf_item item = stand_in_loss(log->stand_ins[i]);

		if (item.buffer->kind == PERFBUF_SAMPLES || holds_errors(item.buffer))
			show_item(show, &item);
	}
}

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

static bool show_threads(struct show *show, struct perfbuf_log *log)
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

static bool show_traces(const struct show *show, struct perfbuf_log *log)
{
	struct traces_view traces;
	bool good = traces_view_open(&traces, log, show->cpus, &show->code, show->last);

	if (good)
		traces_view_print(&traces, -1);
	return traces_view_close(&traces) && good;
}

static bool finish_log(struct show *show)
{
	struct perfbuf_log *log = show->now->log;

	if (log_frozen_by(log) && !show->summary && !show->severity) {
		print_heading(show);
		print_freeze(log_frozen_by(log));
	}
	point_at_aux(show);
	if (show->last && !show->follow && has_branches(log) && !show_traces(show, log))
		return false;
	return log_is_whole(log);
}

/* Show what the log has now. If it is to be followed, follow_logs() finishes it. */
static bool show_log(struct show *show)
{
	struct shown *now = show->now;
	struct perfbuf_log *log = now->log;
	bool follow = show->follow && log->live;

	if (log->process)
		return show_threads(show, log);
	show_stand_ins(show);
	if (!log_check(log))
		return log->nr_stand_ins && !log->nr_problems;
	if (!log_has_kind(log, PERFBUF_MCE) && log_has_kind(log, PERFBUF_MCE_IP)) {
		pr_warn("%s: only addresses; they are shown with their log", log->path);
		return false;
	}
	now->stream = must(perfbuf_stream_new(log, NULL));
	if (show->cursor_path) {
		now->cursor = cursor_load(show->cursor_path, log, now->stream);
		if (!now->cursor)
			finish(false);
	}
	if (follow) {
		show->follower = show->follower ?: follow_start(true);
		if (!show->follower || !follow_add(show->follower, log, now))
			finish(false);
	}
	show_news(show);
	return follow || finish_log(show);
}

static bool follow_logs(struct show *show)
{
	bool whole = true, ended;
	void *next;

	while (out_flush() && follow_wait(show->follower, &next, &ended)) {
		if (!next)
			return whole;
		show->now = next;
		show_news(show);
		if (ended)
			whole &= finish_log(show);
	}
	return false;
}

static bool is_of_last_boot(const struct shown *shown)
{
	return starts_with(shown->name, LAST_BOOT "/");
}

/* One summary is of all logs, but that the last boot has its own beside the running one's. */
static bool summarize(struct show *show, struct shown *all, size_t nr)
{
	bool good = true, several = false;

	for (size_t i = 0; i < nr; i++)
		several |= is_of_last_boot(&all[i]) != is_of_last_boot(&all[0]);
	show->several = several;
	for (int last_boot = 1; last_boot >= 0; last_boot--) {
		show->now = NULL;
		for (size_t i = 0; i < nr; i++) {
			bool first = !show->now;

			if (is_of_last_boot(&all[i]) != last_boot)
				continue;
			show->now = &all[i];
			if (first)
				print_heading(show);
			good &= show_log(show);
		}
		if (show->now) {
			summary_print(&show->counts);
			checkpoint(show->now);
		}
	}
	return good;
}

/* In text, the other logs of an archive's boots give way to a line for each boot. */
static bool is_brief(const struct show *show, const struct logs *logs)
{
	return !json_output && !show->all && !logs->request.log && !show->summary &&
	       !show->severity;
}

/* Returns how many of @logs are to be shown. */
static size_t choose_logs(struct show *show, const struct logs *logs, struct shown *all)
{
	size_t nr = 0;

	for (size_t i = 0; i < logs->nr; i++) {
		struct perfbuf_log *log = logs->list[i].log;

		if ((show->summary || show->severity ||
		     (is_brief(show, logs) && is_archived(logs->list[i].name))) &&
		    log->nr_buffers + log->nr_stand_ins &&
		    !log_has_kind(log, PERFBUF_MCE) && !log_has_kind(log, PERFBUF_RAS))
			continue;
		all[nr++] = (struct shown){ .name = logs->list[i].name, .log = log };
		sample_printer_add_log(show->samples, log);
		witnesses_add(&show->witnesses, log);
	}
	witnesses_add_siblings(&show->witnesses);
	show->witnesses.following = show->follow;
	return nr;
}

static void show_in_story(void *show, const struct perfbuf_item *item)
{
	show_item(show, item);
}

static bool tell_story(struct show *show, const struct story *story, struct kernel_lines *lines)
{
	const struct story_view view = {
		story, &show->code, show->samples, show->cpus, show->last, show->since,
		show_in_story, show
	};
	bool good = true;

	for (size_t i = 0; i < story->nr_logs; i++) {
		log_report_problems(story->logs[i]);
		good &= log_is_whole(story->logs[i]);
		sample_printer_add_log(show->samples, story->logs[i]);
		witnesses_add(&show->witnesses, story->logs[i]);
	}
	good &= print_cpus(&view, lines);
	show->cpus = NULL;
	return print_last_events(&view) && good;
}

/* The verdict. In text the rest of the story follows, and takes the place of the records. */
static void show_story(struct show *show, struct logs *logs)
{
	struct kernel_lines lines = { .options = &show->code };
	struct story story;

	story_gather(&story, logs);
	logs->failed |= !story_read(&story);
	lines.of = kernel_placed_by(&story.all);
	print_verdict(&story, &lines);
	if (json_output || show->all)
		return out_str(json_output ? "" : "\n");

	logs->failed |= !tell_story(show, &story, &lines);
	if (logs->nr > story.nr_logs)
		out_str("--all also shows the logs of other boots and incidents that are there\n");
	finish(!logs->failed);
}

static void __noreturn show_logs(struct show *show, struct logs *logs)
{
	const char *source = logs->request.argument;
	struct shown *all = xcalloc(logs->nr, sizeof(*all));
	size_t nr = choose_logs(show, logs, all);
	bool good = !logs->failed;

	show->several = logs->nr > 1;
	if (show->several && show->cursor_path)
		die("%s: --cursor is for one log; --log chooses from: %s", source,
		    logs_names(logs));
	if (!nr && !is_brief(show, logs))
		die("%s: %s is for hardware errors", source,
		    show->summary ? "--summary" : "--severity");
	if (show->summary)
		finish(summarize(show, all, nr) && good);

	for (show->now = all; show->now < all + nr; show->now++) {
		/* Most boots of an archive have nothing to show. */
		if (!is_boot_directory(show->now->name))
			print_heading(show);
		good &= show_log(show);
	}
	if (is_brief(show, logs))
		good &= print_verdicts(logs);
	if (show->follower)
		good &= follow_logs(show);
	finish(good);
}

static enum severity severity_option(const char *text)
{
	for (enum severity severity = CORRECTED; severity < NR_SEVERITIES; severity++)
		if (!strcasecmp(text, severity_name(severity)))
			return severity;
	usage_error("--severity: '%s' is not corrected, deferred, uncorrected or fatal", text);
}

static void show_source(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json",	no_argument,		NULL, 'j' },
		{ "all",	no_argument,		NULL, 'a' },
		{ "follow",	no_argument,		NULL, 'f' },
		{ "summary",	no_argument,		NULL, 'S' },
		{ "cursor",	required_argument,	NULL, 'c' },
		{ "since",	required_argument,	NULL, 's' },
		{ "severity",	required_argument,	NULL, 'v' },
		{ "cpu",	required_argument,	NULL, 'C' },
		{ "last",	required_argument,	NULL, 'n' },
		{ "help",	no_argument,		NULL, 'h' },
		{ "log",	required_argument,	NULL, 'l' },
		{ "tid",	required_argument,	NULL, 't' },
		{ "symfs",	required_argument,	NULL, 'y' },
		{ "vmlinux",	required_argument,	NULL, 'k' },
		{ "modules",	required_argument,	NULL, 'm' },
		{}
	};
	struct show show = { .last = LAST_DEFAULT, .samples = sample_printer_new(&show.code) };
	struct logs logs = { .request.for_stacks = true };
	int option;

	while ((option = next_option(argc, argv, "afn:", options)) != -1) {
		json_output |= option == 'j';
		show.all |= option == 'a';
		show.follow |= option == 'f';
		show.summary |= option == 'S';
		if (option == 'c')
			show.cursor_path = optarg;
		if (option == 'n' && is_off(optarg))
			show.last = 0;
		else if (option == 'n' && !parse_number(optarg, LAST_MAX, &show.last))
			usage_error("--last: '%s' is not a number up to %d", optarg, LAST_MAX);
		if (option == 'C')
			show.cpus = cpus_option(optarg);
		if (option == 's')
			show.since = since_option(optarg);
		if (option == 'v')
			show.severity = severity_option(optarg);
		take_source_option(&logs.request, option);
		take_code_option(&show.code, option);
	}
	take_source_operands(&logs.request, argc, argv, true);
	if (show.summary && show.follow)
		usage_error("--summary and --follow exclude each other");
	if (!logs_open(&logs))
		exit_unopened(&logs);
	if (!show.summary && !show.severity && !show.follow && !show.cursor_path &&
	    has_story(&logs))
		show_story(&show, &logs);
	show_logs(&show, &logs);
}

const struct command show_command = {
	.name = "show",
	.synopsis = "SOURCE [--follow] [--json] [--summary] [OPTION...]",
	.help = "Print the records of a log, oldest first, with its losses and gaps, and how\n"
		"each Intel PT or BTS trace in it ends. For a core or a process, do so for each\n"
		"thread, with its stack and the cause. For last-boot, a dump or an incident, tell\n"
		"what happened: a verdict, the CPU at fault, the other CPUs and the last events.\n"
		"  -a, --all           every record and every trace, up to its very end\n"
		"  -f, --follow        wait for more\n"
		"  --json              one object a line\n"
		"  --summary           count hardware errors by DIMM, device, CPU, bank and page\n"
		"  --severity LEVEL    only errors this grave or more: corrected, deferred,\n"
		"                      uncorrected or fatal\n"
		"  --cursor FILE       start where FILE says, and keep it up to date\n"
		"  --since TIME        such as '2024-05-01 13:00', 'today' or '2h ago'\n"
		"  --cpu LIST          of these CPUs only, such as 0,2-3\n"
		"  -n, --last N        branches of each trace; 20 by default, 0 to decode none\n"
		SOURCE_OPTIONS_HELP CODE_OPTIONS_HELP,
	.run = show_source,
};
