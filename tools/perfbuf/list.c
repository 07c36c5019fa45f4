// SPDX-License-Identifier: GPL-2.0
/* perfbuf list: the logs, or the buffers of one. */
#include <pwd.h>
#include <sys/stat.h>

#include "open.h"
#include "out.h"
#include "process.h"

struct figures {
	__u64 size, records, lost, sideband_lost, gaps;
	__u64 left_out, stand_ins;	/* buffers that will not, or did not, survive a reset */
	__u32 state;
	bool recording;			/* some buffer is */
};

struct row {
	const char *name, *path;
	struct perfbuf_buffer **buffers;
	size_t nr_buffers;
	struct figures figures;
	const struct perf_desc_thread *thread;	/* if it is the one buffer of a thread */
};

static bool failed;

static void measure(const struct perfbuf_log *log, struct perfbuf_buffer *buffer,
		    struct figures *figures)
{
	struct perfbuf_reader *reader = must(perfbuf_reader_new(buffer, NULL));
	struct perfbuf_counts counts = {};

	if (perfbuf_reader_refresh(reader, &counts)) {
		pr_warn("%s: %s", buffer_path(log, buffer->name), perfbuf_error());
		failed = true;
	}
	perfbuf_reader_free(reader);

	*figures = (struct figures) {
		.size = buffer->data_size + buffer->aux_size,
		.gaps = buffer->gaps.count,
		.left_out = (buffer->flags & (PERF_BUFFER_LEFT_OUT | PERF_BUFFER_STAND_IN)) ==
			    PERF_BUFFER_LEFT_OUT,
		.stand_ins = !!(buffer->flags & PERF_BUFFER_STAND_IN),
		.state = buffer->state,
		.recording = !buffer->state,
	};
	if (figures->stand_ins)
		figures->size = 0;
	if (buffer->kind == PERFBUF_SIDEBAND) {
		figures->sideband_lost = counts.lost;
	} else if (buffer->kind != PERFBUF_MCE_IP) {
		figures->records = counts.records;
		figures->lost = counts.lost;
	}
}

static bool has_aux(const struct perfbuf_log *log)
{
	for (size_t i = 0; i < log->nr_buffers; i++)
		if (log->buffers[i]->aux_size)
			return true;
	return false;
}

static void add_up(const struct perfbuf_log *log, const struct figures *each, struct figures *sum)
{
	bool aux = has_aux(log);

	for (size_t i = 0; i < log->nr_buffers; i++) {
		sum->size += each[i].size;
		sum->records += each[i].records;
		sum->lost += each[i].lost;
		sum->sideband_lost += each[i].sideband_lost;
		sum->left_out += each[i].left_out;
		sum->stand_ins += each[i].stand_ins;
		sum->gaps = MAX(sum->gaps, each[i].gaps);
		sum->state |= each[i].state;

		/* A stopped trace is stopped, though its sideband goes on. */
		if (log->buffers[i]->aux_size || log->buffers[i]->kind != PERFBUF_SIDEBAND)
			sum->recording |= each[i].recording;
		else if (!aux && !sum->state)
			sum->recording = true;
	}
}

/* Leaving out the events that only serve others, unless there are no others. */
static size_t event_names(const struct row *row, const char ***names)
{
	size_t nr = 0;

	for (int all = 0; all < 2 && !nr; all++) {
		for (size_t i = 0; i < row->nr_buffers; i++) {
			const struct perfbuf_buffer *buffer = row->buffers[i];

			if (buffer->flags & PERF_BUFFER_STAND_IN)
				continue;
			for (size_t j = 0; j < buffer->nr_events; j++) {
				const struct perfbuf_event *event = buffer->events[j];
				size_t k = 0;

				if (!all && (buffer->kind == PERFBUF_MCE_IP ||
					     perfbuf_event_is_dummy(event)))
					continue;
				while (k < nr && strcmp((*names)[k], event->name))
					k++;
				if (k == nr)
					*append(*names, nr) = event->name;
			}
		}
	}
	return nr;
}

static const char *owner(const char *path)
{
	static char number[16];
	struct passwd *user;
	struct stat st;

	if (stat(path, &st))
		return "-";
	user = getpwuid(st.st_uid);
	snprintf(number, sizeof(number), "%u", st.st_uid);
	return user ? user->pw_name : st.st_uid ? number : "root";
}

static void pad(size_t width, size_t to)
{
	out_printf("%*s", width < to ? (int)(to - width) : 1, "");
}

static void print_heading(void)
{
	static bool done;

	if (!done)
		out_printf("%-18s%-10s%-19s%-7s%10s %10s %5s  %s\n",
			   "NAME", "OWNER", "STATE", "SIZE", "RECORDS", "LOST", "GAPS", "EVENTS");
	done = true;
}

static void text_thread(const struct perf_desc_thread *thread)
{
	out_str(" (");
	out_name(thread->comm);
	if (thread->flags & PERF_DESC_THREAD_PAGEABLE)
		out_printf("; pageable, %s, unpinned %llu time%s",
			   thread->flags & PERF_DESC_THREAD_PINNED ? "pinned" : "not pinned",
			   thread->unpinned, thread->unpinned == 1 ? "" : "s");
	out_str(")");
}

static void json_thread(const struct perf_desc_thread *thread)
{
	json_string("task", thread->comm);
	json_bool("pageable", thread->flags & PERF_DESC_THREAD_PAGEABLE);
	json_bool("pinned", thread->flags & PERF_DESC_THREAD_PINNED);
	json_uint("unpinned", thread->unpinned);
}

static void text_survival(const struct row *row, __u64 count, const char *what)
{
	if (count && row->nr_buffers > 1)
		out_printf(" (%llu of %zu buffers %s)", count, row->nr_buffers, what);
	else if (count)
		out_printf(" (%s)", what);
}

static void text_row(const struct row *row, int indent, const char **events, size_t nr_events)
{
	const struct figures *figures = &row->figures;
	size_t width = 0;

	print_heading();
	out_printf("%*s", indent, "");
	pad(indent + out_name(row->name), 18);
	pad(out_name(owner(row->path)), 10);
	if (figures->recording && figures->state)
		width = out_name("recording,");
	pad(width + out_state(figures->state), 19);
	pad(out_size(figures->size), 7);
	out_printf("%10llu %10llu %5llu ", figures->records, figures->lost, figures->gaps);
	for (size_t i = 0; i < nr_events; i++) {
		out_str(i ? "," : " ");
		out_name(events[i]);
	}
	if (row->thread)
		text_thread(row->thread);
	if (figures->sideband_lost)
		out_printf(" (%llu sideband records lost)", figures->sideband_lost);
	text_survival(row, figures->left_out, "will not survive a reset");
	text_survival(row, figures->stand_ins, "did not survive the reset");
	out_str("\n");
}

static void json_row(const struct row *row, const char **events, size_t nr_events)
{
	const struct figures *figures = &row->figures;

	json_string("path", row->path);
	json_string("owner", owner(row->path));
	json_state("state", figures->state);
	json_bool("recording", figures->recording);
	json_open("events", '[');
	for (size_t i = 0; i < nr_events; i++)
		json_string(NULL, events[i]);
	json_close(']');
	json_uint("size", figures->size);
	json_uint("records", figures->records);
	json_uint("lost", figures->lost);
	json_uint("sideband_lost", figures->sideband_lost);
	json_uint("gaps", figures->gaps);
	json_uint("will_not_survive", figures->left_out);
	json_uint("did_not_survive", figures->stand_ins);
	json_boot_id(row->buffers[0]);
	if (row->thread)
		json_thread(row->thread);
	json_end();
}

static void print_row(const struct row *row, int indent)
{
	const char **events = NULL;
	size_t nr = event_names(row, &events);

	if (json_output)
		json_row(row, events, nr);
	else
		text_row(row, indent, events, nr);
	free(events);
}

static void list_buffer(const struct perfbuf_log *log, size_t index, const struct figures *figures)
{
	static const char * const kinds[] = {
		[PERFBUF_SAMPLES] = "samples",
		[PERFBUF_SIDEBAND] = "sideband",
		[PERFBUF_MCE] = "mce",
		[PERFBUF_MCE_IP] = "mce-ip",
	};
	struct perfbuf_buffer *buffer = log->buffers[index];
	struct row row = {
		buffer->name, log->process ? log->path : buffer_path(log, buffer->name), &buffer, 1,
		*figures, log->process ? &buffer->thread : NULL
	};
	__u64 count = buffer->gaps.count;

	if (json_output) {
		json_begin("buffer");
		json_buffer(buffer);
		json_string("kind", buffer->aux_size && buffer->kind == PERFBUF_SIDEBAND ?
				    "aux" : kinds[buffer->kind]);
		json_uint("data_size", buffer->data_size);
		json_uint("aux_size", buffer->aux_size);
		json_bool("keep_oldest", buffer->flags & PERF_BUFFER_KEEP_OLDEST);
		json_bool("survives", buffer->flags & PERF_BUFFER_SURVIVE && !figures->stand_ins);
	}
	print_row(&row, 2);
	for (__u64 n = count - MIN(count, PERF_DESC_NR_GAPS); n < count; n++) {
		out_str(json_output ? "" : "    ");
		print_gap(buffer, &buffer->gaps.gap[n % PERF_DESC_NR_GAPS]);
	}
}

static void list_rows(const struct perfbuf_log *log, const char *name, bool buffers)
{
	struct row row = { name, log->path, log->buffers, log->nr_buffers, {}, NULL };
	struct figures *each = must(calloc(log->nr_buffers, sizeof(*each)));

	for (size_t i = 0; i < log->nr_buffers; i++)
		measure(log, log->buffers[i], &each[i]);
	add_up(log, each, &row.figures);
	if (json_output) {
		json_begin("log");
		json_string("name", name);
		json_uint("buffers", log->nr_buffers);
	}
	print_row(&row, 0);
	for (size_t i = 0; buffers && i < log->nr_buffers; i++)
		list_buffer(log, i, &each[i]);
	free(each);
}

static size_t nr_listed(const struct perfbuf_log *log)
{
	return log->nr_buffers + log->nr_stand_ins;
}

/* Here, a stand-in is a buffer like the others. */
static void list_log(const struct perfbuf_log *log, const char *name, bool buffers)
{
	struct perfbuf_log all = *log;

	all.buffers = NULL;
	all.nr_buffers = 0;
	for (size_t i = 0; i < nr_listed(log); i++)
		*append(all.buffers, all.nr_buffers) =
			i < log->nr_buffers ? log->buffers[i] : log->stand_ins[i - log->nr_buffers];
	list_rows(&all, name, buffers);
	free(all.buffers);
}

/* Other people's logs are a fact of life and no failure. */
static void list_unreadable(const char *path, const char *name, const char *why, int error)
{
	if (error != EACCES && error != EPERM) {
		pr_warn("%s: %s", path, why);
		failed = true;
	} else if (json_output) {
		json_begin("unreadable");
		json_string("name", name);
		json_string("path", path);
		json_string("owner", owner(path));
		json_string("error", why);
		json_end();
	} else {
		print_heading();
		pad(out_name(name), 18);
		pad(out_name(owner(path)), 10);
		out_name(why);
		out_str("\n");
	}
}

static size_t list_below(const char *path, const char *prefix, int depth, bool files);

static void list_entry(const char *path, const char *name, int depth)
{
	struct perfbuf_log *log = open_log(path);
	char *prefix = format("%s/", name);
	bool directory = log && log->directory;

	if (!log) {
		list_unreadable(path, name, perfbuf_error(), errno);
	} else if (nr_listed(log)) {
		failed |= report_problems(log);
		list_log(log, name, false);
	} else if (log->nr_problems) {
		list_unreadable(path, name, log->problems[0].message, log->problems[0].error);
	}
	perfbuf_log_close(log);
	if (directory && depth < DEPTH_MAX)
		list_below(path, prefix, depth + 1, false);
	free(prefix);
}

static size_t list_below(const char *path, const char *prefix, int depth, bool files)
{
	struct dirent **entries;
	int nr = scan_logs(path, &entries);
	size_t found = 0;
	struct stat st;

	if (nr < 0)
		die("%s: %s", path, strerror(errno));
	for (int i = 0; i < nr; i++) {
		char *entry = format("%s/%s", path, entries[i]->d_name);
		char *name = format("%s%s", prefix, entries[i]->d_name);

		if (!lstat(entry, &st) && (files || S_ISDIR(st.st_mode))) {
			list_entry(entry, name, depth);
			found++;
		}
		free(name);
		free(entry);
		free(entries[i]);
	}
	free(entries);
	return found;
}

static void list_missing(const struct perfbuf_process *process)
{
	for (size_t i = 0; i < process->nr_threads; i++)
		for (size_t j = 0; j < process->threads[i]->nr_missing; j++)
			print_missing(&process->threads[i]->missing[j]);
	print_untraced(process);
	failed |= !process->log->nr_buffers;
}

static void list_logs(const struct logs *logs, bool buffers)
{
	failed |= logs->failed;
	for (size_t i = 0; i < logs->nr; i++) {
		struct perfbuf_log *log = logs->list[i].log;

		failed |= report_problems(log);
		if (nr_listed(log))
			list_log(log, logs->list[i].name, buffers || log->process);
		if (log->process)
			list_missing(log->process);
	}
}

static void list_source(const char *source, const char *name)
{
	char *path = source_path(source);
	static struct logs logs;
	struct perfbuf_log *log;
	size_t found;

	if (name)
		open_logs(&logs, source, name);
	if (name || open_dump(&logs, path, NULL)) {
		list_logs(&logs, name);
		free(path);
		return;
	}
	log = open_log(path);
	if (!log)
		die("%s: %s", path, perfbuf_error());
	failed |= report_problems(log);
	found = nr_listed(log);
	if (found)
		list_log(log, source, true);
	if (log->directory)
		found += list_below(path, "", 0, false);
	if (!found && !log->live)
		die("%s: no perf buffer to read", path);
	perfbuf_log_close(log);
	free(path);
}

static int list(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json",	no_argument,	NULL, 'j' },
		{ "log",	required_argument, NULL, 'l' },
		{ "tid",	required_argument, NULL, 't' },
		{ "help",	no_argument,	NULL, 'h' },
		{}
	};
	const char *source, *name = NULL;
	bool one_thread = false;
	int option;

	while ((option = next_option(argc, argv, "", options)) != -1) {
		json_output |= option == 'j';
		if (option == 'l')
			name = optarg;
		if (option == 't')
			choose_thread(optarg);
		one_thread |= option == 't';
	}
	source = source_operand(argc, argv, name || one_thread ? "SOURCE" : NULL);

	if (source)
		list_source(source, name);
	else if (perfbuf_mount())
		die("%s", perfbuf_error());
	else
		list_below(PERFBUF_MOUNT_POINT, "", 0, true);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static const struct command command = {
	.name = "list",
	.synopsis = "[SOURCE] [--json] [--log NAME] [--tid TID]",
	.help = "List the logs, or one log with its buffers and their gaps.\n"
		"  --json        one object a line\n"
		"  --log NAME    this log of a dump or of last-boot\n"
		"  --tid TID     only this thread of a core or of a process\n",
	.run = list,
};

COMMAND(command);
