// SPDX-License-Identifier: GPL-2.0
/* perfbuf show: a log's records, oldest first. */
#include "code.h"
#include "decode.h"
#include "open.h"
#include "save.h"
#include "show.h"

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
	const char *cpus, *cursor_path;
	unsigned long long last;
	__u64 since;
	bool summary, follow, several;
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

static const char *cause_of(const struct perfbuf_item *item)
{
	if (item->buffer->flags & PERF_BUFFER_STAND_IN)
		return item->buffer->flags & PERF_BUFFER_LEFT_OUT ? "no room to survive" :
								    "did not survive";
	return item->type == PERFBUF_OVERWRITTEN ? "overwritten" :
	       item->type == PERFBUF_DROPPED ? "dropped" : "damaged";
}

static void print_loss(const struct perfbuf_item *item)
{
	bool sideband = item->buffer->kind == PERFBUF_SIDEBAND;
	const char *cause = cause_of(item);

	if (json_output) {
		json_begin(sideband ? "sideband-lost" :
			   item->type == PERFBUF_DAMAGED ? "damaged" : "lost");
		json_uint("count", item->count);
		json_string("cause", cause);
		json_buffer(item->buffer);
		json_time("time", item->realtime);
		json_boot_id(item->buffer);
		json_end();
		return;
	}
	if (!(item->buffer->flags & PERF_BUFFER_STAND_IN)) {
		out_time(item->realtime, item->time);
		out_str(" ");
	}
	out_buffer(item->buffer);
	if (item->count)
		out_printf(": lost %llu", item->count);
	else
		out_str(": lost some");
	out_printf("%s record%s (%s) in ", sideband ? " sideband" : "", item->count == 1 ? "" : "s",
		   cause);
	out_name(item->buffer->name);
	out_str("\n");
}

static void print_state(const struct perfbuf_buffer *buffer)
{
	if (json_output) {
		json_begin("state");
		json_buffer(buffer);
		json_state("state", buffer->state);
		json_end();
		return;
	}
	out_buffer(buffer);
	out_str(": ");
	out_state(buffer->state);
	if (buffer->state & PERF_BUFFER_STATE_LENT)
		out_str(" (another user has the PMU)");
	if (buffer->state & PERF_BUFFER_STATE_BLOCKED)
		out_str(" (the PMU cannot trace, as after VMXON)");
	if (buffer->state & PERF_BUFFER_STATE_UNPINNED)
		out_str(" (memory is short; --pinned would keep its pages)");
	out_str("\n");
}

static bool selected(const struct show *show, const struct perfbuf_item *item, long long cpu)
{
	__u64 last = item->realtime;

	if (item->type == PERFBUF_GAP)
		last = perfbuf_buffer_realtime(item->buffer, item->gap->end);
	/* Records were dropped at any time up to now. */
	if (last && last < show->since && item->type != PERFBUF_DROPPED)
		return false;
	if (!show->cpus || (cpu < 0 && item->type != PERFBUF_RECORD))
		return true;
	return cpu_list_has(show->cpus, cpu);
}

/* The buffer of a CPU that has not been online since the log was made */
static bool awaits_cpu(const struct perfbuf_item *item)
{
	return item->type == PERFBUF_STATE && item->buffer->state == PERF_BUFFER_STATE_OFFLINE &&
	       item->buffer->kind < PERFBUF_MCE && !item->buffer->gaps.count;
}

static void show_item(struct show *show, const struct perfbuf_item *item)
{
	struct perfbuf_mce mce;
	bool is_mce = perfbuf_item_mce(item, &mce);

	if (!selected(show, item, is_mce ? (long long)mce.regs.extcpu : item->cpu) ||
	    awaits_cpu(item) ||
	    (item->type == PERFBUF_RECORD && item->record->type != PERF_RECORD_SAMPLE))
		return;
	print_heading(show);
	if (show->summary)
		summary_add(item, is_mce ? &mce : NULL);
	else if (is_mce)
		print_mce(item, &mce);
	else if (item->type == PERFBUF_GAP)
		print_gap(item->buffer, item->gap);
	else if (item->type == PERFBUF_STATE)
		print_state(item->buffer);
	else if (item->type != PERFBUF_RECORD)
		print_loss(item);
	else
		print_sample(item);
}

/* The cursor moves only past what has been written out. */
static void checkpoint(const struct shown *shown)
{
	out_flush();
	if (shown->cursor)
		cursor_save(shown->cursor);
}

static void show_news(struct show *show)
{
	const struct shown *now = show->now;
	const struct perfbuf_item *item;
	size_t nr = 0;
	int ret;

	if (now->cursor)
		cursor_seek(now->cursor);
	if (perfbuf_stream_refresh(now->stream))
		die_reading(now->log);
	while ((ret = perfbuf_stream_next(now->stream, &item)) > 0) {
		show_item(show, item);
		if (now->cursor && !show->summary && !(++nr % CURSOR_INTERVAL))
			checkpoint(now);
	}
	if (ret)
		die_reading(now->log);
	if (show->summary)
		summary_print();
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
		if (json_output) {
			json_begin("aux");
			json_buffer(buffer);
			json_uint("aux_size", buffer->aux_size);
			json_end();
			continue;
		}
		out_buffer(buffer);
		out_str(": an AUX ring of ");
		out_size(buffer->aux_size);
		out_str("; 'perfbuf save' writes its trace for 'perf script'\n");
	}
}

static bool has_kind(const struct perfbuf_log *log, enum perfbuf_kind kind)
{
	for (size_t i = 0; i < log->nr_buffers; i++)
		if (log->buffers[i]->kind == kind)
			return true;
	for (size_t i = 0; i < log->nr_stand_ins; i++)
		if (log->stand_ins[i]->kind == kind)
			return true;
	return false;
}

/* Those that only serve others are left to "list". */
static void show_stand_ins(struct show *show)
{
	const struct perfbuf_log *log = show->now->log;

	for (size_t i = 0; i < log->nr_stand_ins; i++) {
		struct perfbuf_item item = {
			.type = PERFBUF_DROPPED,
			.buffer = log->stand_ins[i],
			.count = records_lost_with(log->stand_ins[i]),
			.cpu = log->stand_ins[i]->desc.cpu,
		};

		if (item.buffer->kind == PERFBUF_SAMPLES || item.buffer->kind == PERFBUF_MCE)
			show_item(show, &item);
	}
	if (show->summary && log->nr_stand_ins && !log->nr_buffers)
		summary_print();
}

static void show_thread_records(struct perfbuf_log *log, void *context)
{
	struct show *show = context;

	show->now->log = log;
	show->now->stream = must(perfbuf_stream_new(log, NULL));
	show_news(show);
	perfbuf_stream_free(show->now->stream);
	if (json_output || !show->last || !has_branches(log))
		point_at_aux(show);
}

static bool show_threads(struct show *show, const struct perfbuf_log *log)
{
	struct process_view view = { log->process, show->last, show_thread_records, show };

	if (show->follow || show->cursor_path)
		die("%s: --follow and --cursor are for logs, not for a process", log->path);
	report_problems(log);
	if (!show_process(&view))
		return false;
	if (!log->nr_buffers)
		pr_warn("%s: none of its traces is there", log->path);
	return log->nr_buffers && is_whole(log);
}

static bool finish_log(struct show *show)
{
	struct perfbuf_log *log = show->now->log;

	point_at_aux(show);
	if (show->last && !show->follow && has_branches(log) &&
	    !show_branches(log, show->cpus, show->last))
		return false;
	return is_whole(log);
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
	if (!check_log(log))
		return log->nr_stand_ins && !log->nr_problems;
	if (!has_kind(log, PERFBUF_MCE) && has_kind(log, PERFBUF_MCE_IP)) {
		pr_warn("%s: only addresses; they are shown with their log", log->path);
		return false;
	}
	now->stream = must(perfbuf_stream_new(log, NULL));
	if (show->cursor_path)
		now->cursor = cursor_load(show->cursor_path, log, now->stream);
	if (follow) {
		show->follower = show->follower ?: follow_start();
		follow_add(show->follower, log, now);
	}
	show_news(show);
	return follow || finish_log(show);
}

static bool follow_logs(struct show *show)
{
	bool whole = true, ended;

	out_flush();
	while ((show->now = follow_wait(show->follower, &ended))) {
		show_news(show);
		if (!ended)
			continue;
		whole &= finish_log(show);
		out_flush();
	}
	return whole;
}

static int show_logs(struct show *show, const char *source, const char *name)
{
	static struct logs logs;
	static struct shown *all;

	open_logs(&logs, source, name);
	show->several = logs.nr > 1;
	if (show->several && show->cursor_path)
		die("%s: --cursor is for one log; --log chooses from: %s", source,
		    log_names(&logs));
	all = must(calloc(logs.nr, sizeof(*all)));
	for (size_t i = 0; i < logs.nr; i++) {
		struct perfbuf_log *log = logs.list[i].log;

		if (show->summary && log->nr_buffers + log->nr_stand_ins &&
		    !has_kind(log, PERFBUF_MCE))
			continue;
		all[i] = (struct shown){ .name = logs.list[i].name, .log = log };
		show->now = &all[i];
		print_heading(show);
		logs.failed |= !show_log(show);
	}
	if (!show->now)
		die("%s: --summary is for machine checks", source);
	if (show->follower)
		logs.failed |= !follow_logs(show);
	return logs.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int show_source(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json",	no_argument,		NULL, 'j' },
		{ "follow",	no_argument,		NULL, 'f' },
		{ "summary",	no_argument,		NULL, 'S' },
		{ "cursor",	required_argument,	NULL, 'c' },
		{ "since",	required_argument,	NULL, 's' },
		{ "cpu",	required_argument,	NULL, 'C' },
		{ "log",	required_argument,	NULL, 'l' },
		{ "last",	required_argument,	NULL, 'n' },
		{ "help",	no_argument,		NULL, 'h' },
		{}
	};
	static struct show show = { .last = LAST_DEFAULT };
	const char *source, *name = NULL;
	int option;

	while ((option = next_own_option(argc, argv, "fn:", options)) != -1) {
		json_output |= option == 'j';
		show.follow |= option == 'f';
		show.summary |= option == 'S';
		if (option == 'c')
			show.cursor_path = optarg;
		if (option == 'l')
			name = optarg;
		if (option == 'n' && is_off(optarg))
			show.last = 0;
		else if (option == 'n' && !parse_number(optarg, LAST_MAX, &show.last))
			usage_error("--last: '%s' is not a number up to %d", optarg, LAST_MAX);
		if (option == 'C')
			show.cpus = optarg;
		if (option == 's' && !parse_time(optarg, &show.since))
			usage_error("--since: '%s' is no time such as '2024-05-01 13:00' or '2h'",
				    optarg);
	}
	source = source_operand(argc, argv, "SOURCE");
	if (show.cpus && !cpu_list_valid(show.cpus))
		usage_error("--cpu: '%s' is not a list such as 0,2-3", show.cpus);
	if (show.summary && show.follow)
		usage_error("--summary and --follow exclude each other");
	return show_logs(&show, source, name);
}

static const struct command command = {
	.name = "show",
	.synopsis = "SOURCE [--follow] [--json] [--summary] [OPTION...]",
	.help = "Print the records of a log, oldest first, with its losses and gaps, and how\n"
		"each Intel PT or BTS trace in it ends. For a core or a process, do so for each\n"
		"thread, the one that crashed first.\n"
		"  -f, --follow        wait for more\n"
		"  --json              one object a line\n"
		"  --summary           count machine checks by CPU, bank, severity and page\n"
		"  --cursor FILE       start where FILE says, and keep it up to date\n"
		"  --since TIME        such as '2024-05-01 13:00', 'today' or '2h ago'\n"
		"  --cpu LIST          of these CPUs only, such as 0,2-3\n"
		"  --log NAME          only this log of a dump or of last-boot\n"
		"  -n, --last N        branches of each trace; 20 by default, 0 to decode none\n"
		SHARED_OPTIONS_HELP,
	.run = show_source,
};

COMMAND(command);
