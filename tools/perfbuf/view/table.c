// SPDX-License-Identifier: GPL-2.0
#include <pwd.h>
#include <sys/stat.h>

#include "source/log.h"
#include "view/buffer.h"
#include "view/table.h"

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

static bool measure(const struct perfbuf_log *log, struct perfbuf_buffer *buffer,
		    struct figures *figures)
{
	struct perfbuf_reader *reader = must(perfbuf_reader_new(buffer, NULL));
	struct perfbuf_counts counts = {};
	bool good = !perfbuf_reader_refresh(reader, &counts) ||
		    log_warn(log, buffer, "%s", perfbuf_error());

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
	return good;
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

static char *owner_of(const char *path)
{
	struct passwd *user;
	struct stat st;

	if (stat(path, &st))
		return xstrdup("-");
	user = getpwuid(st.st_uid);
	if (user || !st.st_uid)
		return xstrdup(user ? user->pw_name : "root");
	return xasprintf("%u", st.st_uid);
}

static void pad(size_t width, size_t to)
{
	out_printf("%*s", width < to ? (int)(to - width) : 1, "");
}

static void print_heading(struct table *table)
{
	if (!table->headed)
		out_printf("%-18s%-10s%-19s%-7s%10s %10s %5s  %s\n",
			   "NAME", "OWNER", "STATE", "SIZE", "RECORDS", "LOST", "GAPS", "EVENTS");
	table->headed = true;
}

static void text_thread(const struct perf_desc_thread *thread)
{
	out_str(" (");
	out_name(thread->comm);
	if (thread->flags & PERF_DESC_THREAD_PAGEABLE)
		out_printf("; pageable, %s, unpinned %llu time%s",
			   thread->flags & PERF_DESC_THREAD_PINNED ? "in place" : "in shmem",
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
	char *owner __free(free) = owner_of(row->path);
	const struct figures *figures = &row->figures;
	size_t width = 0;

	out_printf("%*s", indent, "");
	pad(indent + out_name(row->name), 18);
	pad(out_name(owner), 10);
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
	char *owner __free(free) = owner_of(row->path);
	const struct figures *figures = &row->figures;

	json_string("path", row->path);
	json_string("owner", owner);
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
		[PERFBUF_RAS] = "ras",
	};
	struct perfbuf_buffer *buffer = log->buffers[index];

	char *path __free(free) = log_path_of(log, buffer->name);
	struct row row = { buffer->name, path, &buffer, 1, *figures };
	__u64 count = buffer->gaps.count;

	if (log->process) {
		row.path = log->path;
		row.thread = &buffer->thread;
	}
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

static void list_rows(struct table *table, const struct perfbuf_log *log, const char *name,
		      bool buffers)
{
	struct row row = { name, log->path, log->buffers, log->nr_buffers };
	struct figures *each = must(calloc(log->nr_buffers, sizeof(*each)));

	for (size_t i = 0; i < log->nr_buffers; i++)
		table->failed |= !measure(log, log->buffers[i], &each[i]);
	add_up(log, each, &row.figures);
	if (json_output) {
		json_begin("log");
		json_string("name", name);
		json_uint("buffers", log->nr_buffers);
	} else {
		print_heading(table);
	}
	print_row(&row, 0);
	for (size_t i = 0; buffers && i < log->nr_buffers; i++)
		list_buffer(log, i, &each[i]);
	free(each);
}

void table_add_log(struct table *table, const struct perfbuf_log *log, const char *name,
		   bool buffers)
{
	struct perfbuf_log all = *log;

	all.buffers = NULL;
	all.nr_buffers = 0;
	for (size_t i = 0; i < nr_listed(log); i++)
		*append(all.buffers, all.nr_buffers) =
			i < log->nr_buffers ? log->buffers[i] : log->stand_ins[i - log->nr_buffers];
	list_rows(table, &all, name, buffers);
	free(all.buffers);
}

void table_add_unreadable(struct table *table, const char *path, const char *name, const char *why)
{
	char *owner __free(free) = owner_of(path);

	if (json_output) {
		json_begin("unreadable");
		json_string("name", name);
		json_string("path", path);
		json_string("owner", owner);
		json_string("error", why);
		json_end();
	} else {
		print_heading(table);
		pad(out_name(name), 18);
		pad(out_name(owner), 10);
		out_name(why);
		out_str("\n");
	}
}
