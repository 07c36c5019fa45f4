// SPDX-License-Identifier: GPL-2.0
/* perfbuf save: a log as a perf.data file. */
#include "code.h"
#include "open.h"
#include "parts.h"
#include "save.h"
#include "text.h"

/* perf sorts a round in memory. */
#define ROUND		65536

static bool code_lacking;

struct losses {
	__u64 records, damaged, sideband;
};

/* perf would count lost sideband as lost samples, so that is only told here. */
static void write_loss(const struct perfbuf_item *item, __u64 count, struct losses *losses)
{
	const struct perfbuf_buffer *buffer = item->buffer;
	struct origin origin = { NULL, item->time, item->cpu, item->pid, item->tid };
	__u64 body[] = { 0, count };

	if (buffer->kind == PERFBUF_SIDEBAND) {
		losses->sideband += count;
		return;
	}
	losses->records += count;
	losses->damaged += item->type == PERFBUF_DAMAGED ? count : 0;
	if (buffer->nr_events) {
		origin.event = buffer->events[0];
		body[0] = origin.event->id;
	}
	perf_data_make(PERF_RECORD_LOST, 0, &origin, body, sizeof(body), NULL);
}

/* The fields of a sample that come before its CPU */
#define BEFORE_CPU	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | \
			 PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | \
			 PERF_SAMPLE_STREAM_ID)

/* @left is 0 if the file has no rounds. */
static void count_record(size_t *left)
{
	if (!*left || --*left)
		return;
	perf_data_make(PERF_TOOL_FINISHED_ROUND, 0, NULL, NULL, 0, NULL);
	*left = ROUND;
}

/* Most records are samples like the @last, and go into the file as they are. */
static ssize_t write_alike(struct perfbuf_stream *stream, const struct perfbuf_item *last,
			   size_t *round)
{
	__u64 type = last->event->attr.sample_type, epoch = last->realtime - last->time;
	size_t task_at = type & PERF_SAMPLE_IP ? 3 : 2, cpu_at = 0;
	const struct perf_event_header *const *records;
	struct perfbuf_item task = {};
	ssize_t nr;

	if (last->record->type != PERF_RECORD_SAMPLE || !(type & PERF_SAMPLE_TID) ||
	    !perf_data_takes_samples(type) || tasks_need_translation(last->buffer))
		return 0;
	if (type & PERF_SAMPLE_CPU)
		cpu_at = 1 + __builtin_popcountll(type & BEFORE_CPU);
	if (!last->realtime)
		epoch = 0;

	while ((nr = perfbuf_stream_next_batch(stream, type, &records)) > 0) {
		for (ssize_t i = 0; i < nr; i++) {
			const __u64 *words = (const void *)records[i];
			const __s32 *ids = (const void *)&words[task_at];

			task.pid = ids[0];
			task.tid = ids[1];
			task.realtime = epoch ? epoch + words[task_at + 1] : 0;
			tasks_introduce(&task);
			perf_data_sample(records[i], cpu_at ? *(const __s32 *)&words[cpu_at] : -1);
			count_record(round);
		}
	}
	return nr;
}

static void write_records(const struct perfbuf_log *log, struct perfbuf_stream *stream,
			  struct losses *losses)
{
	const struct origin nobody = { .pid = -1, .tid = -1 };
	const struct perfbuf_item *item;
	size_t round = ROUND;
	int ret;

	/* The records that go with a trace are not all in order. */
	for (size_t i = 0; i < log->nr_buffers; i++)
		if (log->buffers[i]->aux_size)
			round = 0;

	for (size_t i = 0; i < log->nr_stand_ins; i++)
		if (log->stand_ins[i]->kind != PERFBUF_MCE_IP)
			losses->records += records_lost_with(log->stand_ins[i]);

	while ((ret = perfbuf_stream_next(stream, &item)) > 0) {
		if (item->type == PERFBUF_GAP || item->type == PERFBUF_STATE)
			continue;
		if (item->type != PERFBUF_RECORD) {
			write_loss(item, item->count, losses);
			continue;
		}
		if (!kernel_poke_applies(item) || tasks_overrides(item))
			continue;
		item = tasks_translate(item);
		tasks_introduce(item);
		if (!perf_data_record(item))
			write_loss(item, 1, losses);
		tasks_complete(item);
		count_record(&round);
		if (write_alike(stream, item, &round))
			die_reading(log);
	}
	if (ret)
		die_reading(log);

	/* This is the total that "perf report" prints. */
	if (losses->records)
		perf_data_make(PERF_RECORD_LOST_SAMPLES, 0, &nobody,
			       &losses->records, sizeof(losses->records), NULL);
}

/* perf.data has no record for them. */
static void warn_of_gaps(const struct perfbuf_log *log)
{
	size_t nr = 0;

	for (size_t i = 0; i < log->nr_buffers; i++) {
		const struct perf_desc_gaps *gaps = &log->buffers[i]->gaps;
		__u32 state = 0;

		for (size_t j = 0; j < MIN(gaps->count, PERF_DESC_NR_GAPS); j++)
			state |= gaps->gap[j].state;
		nr += !!(state & PERF_BUFFER_STATE_UNPINNED);
	}
	if (nr)
		pr_warn("%s: %zu buffer%s gaps, while memory could not be pinned; 'perfbuf list' has their times",
			log->path, nr, nr == 1 ? " has" : "s have");
}

/* The files that code was read from. @text may be NULL. */
static void spare_code(const struct text *text)
{
	const struct code *codes;
	size_t nr = code_list(&codes);

	for (size_t i = 0; text && i < text->nr_module_files; i++)
		outfile_spare(text->module_files[i]);
	/* Code with no build id to go by is in the file that is being written. */
	for (size_t i = 0; i < nr; i++)
		if (codes[i].id)
			outfile_spare(codes[i].file);
}

bool save_log(struct perfbuf_log *log, const char *output, const struct tail *tail)
{
	struct perfbuf_stream *stream = must(perfbuf_stream_new(log, NULL));
	struct losses losses = {};
	struct text *text;
	bool kernel;

	/* Each step reads what must be no older than the one before. */
	kernel = traces_take(log, tail ? tail->cpus : NULL);
	if (perfbuf_stream_refresh(stream))
		die_reading(log);
	text = kernel ? kernel_copy_text(log) : NULL;
	if (!traces_check(log, text, tail))
		return false;
	if (text)
		kernel_undo_pokes();
	tasks_begin(log);

	outfile_begin(output, text, !tail);
	if (log->process && !tail)
		code_lacking = !code_find(log->process, output, outfile_beside) &&
			       has_branches(log);
	spare_code(text);
	perf_data_begin(log);
	kernel_write(log);
	tasks_write_process(log);
	traces_write(log);
	write_records(log, stream, &losses);
	perf_data_end();
	outfile_commit();
	perfbuf_stream_free(stream);
	if (tail)
		return true;

	if (log->process)
		warn_of_gaps(log);
	if (log->nr_stand_ins)
		pr_warn("%s: %zu of its buffers did not survive the reset", log->path,
			log->nr_stand_ins);
	if (losses.damaged)
		pr_warn("%s: %llu damaged records are counted as lost", log->path, losses.damaged);
	if (losses.records)
		pr_warn("%s: %llu records were lost", log->path, losses.records);
	if (losses.sideband)
		pr_warn("%s: %llu sideband records were lost", log->path, losses.sideband);
	return true;
}

static void save_aux(const struct perfbuf_log *log, const char *output)
{
	struct perfbuf_buffer *buffer = NULL;
	struct perfbuf_aux *aux;
	struct outfile *file;

	for (size_t i = 0; i < log->nr_buffers; i++) {
		if (!log->buffers[i]->aux_size)
			continue;
		if (buffer)
			die("%s: several buffers have an AUX ring; name one%s", log->path,
			    log->process ? " with --tid" : "");
		buffer = log->buffers[i];
	}
	if (!buffer)
		die("%s: no AUX ring", log->path);
	aux = perfbuf_aux_open(buffer);
	if (!aux)
		die("%s: %s", buffer_path(log, buffer->name), perfbuf_error());
	warn_of_aux(log, aux);

	outfile_begin(output, false, true);
	file = outfile_open(OUT_DATA);
	outfile_copy_aux(file, aux, 0, aux->size);
	outfile_close(file);
	outfile_commit();
	perfbuf_aux_close(aux);
}

/* A file holds one log. A trace is what cannot be had in full from "show". */
static struct perfbuf_log *choose_log(const struct logs *logs, const char *source)
{
	static const char * const preferred[] = { "pt", "mce" };

	if (logs->nr == 1)
		return logs->list[0].log;
	for (size_t i = 0; i < ARRAY_SIZE(preferred); i++) {
		for (size_t j = 0; j < logs->nr; j++) {
			if (strcmp(logs->list[j].name, preferred[i]) ||
			    (logs->list[j].log->nr_stand_ins && !logs->list[j].log->nr_buffers))
				continue;
			pr_warn("%s: saving only %s; --log chooses from: %s", source, preferred[i],
				log_names(logs));
			return logs->list[j].log;
		}
	}
	die("%s: several logs; --log chooses from: %s", source, log_names(logs));
}

/* A file in a log's directory may be a link to one elsewhere. */
static void spare_log(const struct perfbuf_log *log)
{
	outfile_spare(log->path);
	for (size_t i = 0; i < log->nr_buffers; i++)
		outfile_spare(buffer_path(log, log->buffers[i]->name));
	for (size_t i = 0; i < log->nr_problems; i++)
		outfile_spare(buffer_path(log, log->problems[i].name));
}

static void spare_inputs(const char *source, const struct logs *logs)
{
	char *path = strcmp(source, "-") ? source_path(source) : format("/dev/stdin");
	const struct perfbuf_dump_file *parts;

	outfile_spare(path);
	free(path);
	for (size_t i = list_parts(&parts); i--;)
		outfile_spare(parts[i].path);
	for (size_t i = 0; i < logs->nr; i++)
		spare_log(logs->list[i].log);
	if (text_options.vmlinux)
		outfile_spare(text_options.vmlinux);
}

/* next_option(), with the options that save and show share, which it deals with. */
int next_own_option(int argc, char **argv, const char *letters, const struct option *own)
{
	static const struct option shared[] = {
		{ "vmlinux",	required_argument,	NULL, 'k' },
		{ "modules",	required_argument,	NULL, 'm' },
		{ "tid",	required_argument,	NULL, 't' },
		{ "symfs",	required_argument,	NULL, 'y' },
		{}
	};
	static struct option *all;
	static size_t nr;

	if (!all) {
		while (own->name)
			*append(all, nr) = *own++;
		for (size_t i = 0; i < ARRAY_SIZE(shared); i++)
			*append(all, nr) = shared[i];
	}
	for (;;) {
		int option = next_option(argc, argv, letters, all);

		if (option == 'k')
			text_options.vmlinux = optarg;
		else if (option == 'm')
			text_options.modules = optarg;
		else if (option == 't')
			choose_thread(optarg);
		else if (option == 'y')
			choose_symfs(optarg);
		else
			return option;
	}
}

static int save(int argc, char **argv)
{
	static const struct option options[] = {
		{ "output",	required_argument,	NULL, 'o' },
		{ "aux",	no_argument,		NULL, 'a' },
		{ "log",	required_argument,	NULL, 'l' },
		{ "help",	no_argument,		NULL, 'h' },
		{}
	};
	const char *source, *output = NULL, *name = NULL;
	static struct logs logs;
	struct perfbuf_log *log;
	bool aux = false;
	int option;

	while ((option = next_own_option(argc, argv, "o:", options)) != -1) {
		aux |= option == 'a';
		if (option == 'o')
			output = optarg;
		if (option == 'l')
			name = optarg;
	}
	source = source_operand(argc, argv, "SOURCE");
	if (!output || !*output)
		usage_error("-o FILE is missing");
	if (!strcmp(output, "-"))
		usage_error("-o takes a file, not standard output");

	open_logs(&logs, source, name);
	spare_inputs(source, &logs);
	log = choose_log(&logs, source);
	if (log->process)
		warn_of_missing(log->process);
	if (!check_log(log))
		return EXIT_FAILURE;
	if (aux)
		save_aux(log, output);
	else if (!save_log(log, output, NULL))
		die("%s: no trace that could be decoded; nothing saved", log->path);
	return logs.failed || code_lacking || !is_whole(log) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static const struct command command = {
	.name = "save",
	.synopsis = "SOURCE -o FILE [--log NAME] [--aux] [OPTION...]",
	.help = "Write a log as a perf.data file. For a trace of the kernel, FILE is a directory\n"
		"that also holds the kernel's text; 'perf script -i FILE' reads either.\n"
		"For a core or a process, FILE.code gets the vdso and generated code.\n"
		"  -o, --output FILE   mode 0600; it appears when it is complete\n"
		"  --aux               only the bytes of one buffer's AUX ring, oldest first\n"
		"  --log NAME          this log of a dump or of last-boot\n"
		SHARED_OPTIONS_HELP,
	.run = save,
};

COMMAND(command);
