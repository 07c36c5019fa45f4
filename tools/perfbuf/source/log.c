// SPDX-License-Identifier: GPL-2.0
#include <perfbuf_process.h>

#include "source/log.h"

#define PAGE_SIZE_MIN	4096

/* The buffer in an unpacked file has the name that it had before it was compressed. */
static struct perfbuf_buffer *open_unpacked(const struct input *input)
{
	static const char * const suffixes[] = { ".zst", ".lz4", ".xz", ".gz" };
	const char *name = basename(input->path), *dot = strrchr(name, '.');
	struct perfbuf_buffer *buffer;

	if (input->damage) {
		perfbuf_set_error(EBADMSG, input->damage);
		return NULL;
	}
	buffer = perfbuf_buffer_new(perfbuf_source_mapped(input->fd), name);
	for (size_t i = 0; buffer && dot && dot != name && i < ARRAY_SIZE(suffixes); i++)
		if (!strcmp(dot, suffixes[i]))
			buffer->name[dot - name] = '\0';
	return buffer;
}

static bool holds_image(struct perfbuf_source *source)
{
	__u64 magic;

	return !source->read(source, &magic, PERF_BUFFER_CONTROL_OFFSET, sizeof(magic)) &&
	       is_image_magic(magic);
}

static struct perfbuf_buffer *open_buffer(const char *path)
{
	struct perfbuf_source *source;
	struct perfbuf_buffer *buffer;
	struct input input;

	source = perfbuf_source_file(path);
	if (!source)
		return NULL;
	if (source->control || holds_image(source)) {
		perfbuf_source_ration(source);
		return perfbuf_buffer_new(source, basename(path));
	}
	source->close(source);
	if (input_open(&input, path, INPUT_IMAGE))
		return NULL;
	buffer = input.unpacked ? open_unpacked(&input) : perfbuf_buffer_open(path);
	input_close(&input);
	return buffer;
}

struct perfbuf_log *log_open(const char *path)
{
	return perfbuf_log_open_with(path, open_buffer);
}

struct perfbuf_log *log_open_unpacked(const struct input *input)
{
	return perfbuf_log_new(input->path, open_unpacked(input));
}

/* A buffer's name need not be that of its file. */
char *log_path_of(const struct perfbuf_log *log, const char *name)
{
	if (!log->directory)
		return xstrdup(log->path);
	for (size_t i = 0; !log->dump && !log->process && i < log->nr_buffers; i++)
		if (log->buffers[i]->name == name)
			name = log->buffers[i]->file;
	return xasprintf("%s/%s", log->path, name);
}

const char *ring_name(const struct perfbuf_buffer *buffer)
{
	size_t digits = strspn(buffer->name, "0123456789");

	return buffer->name + (digits && buffer->name[digits] == '.' ? digits + 1 : 0);
}

static void warn_of(const struct perfbuf_log *log, const char *name, const char *text)
{
	char *path __free(free) = log_path_of(log, name);

	pr_warn("%s: %s", path, text);
}

bool log_warn(const struct perfbuf_log *log, const struct perfbuf_buffer *buffer,
	      const char *format, ...)
{
	char text[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	warn_of(log, buffer->name, text);
	return false;
}

bool log_fail(const struct perfbuf_log *log)
{
	return pr_fail("%s: %s", log->path, perfbuf_error());
}

/* The bytes of @buffer's rings that its dump lacks */
static __u64 count_missing(const struct perfbuf_buffer *buffer)
{
	__u64 end = buffer->data_offset + buffer->data_size + buffer->aux_size, missing = 0;
	struct perfbuf_source *source = buffer->source;

	for (__u64 at = buffer->data_offset; source->lacks && at < end; at += PAGE_SIZE_MIN)
		missing += source->lacks(source, at, 1) ? PAGE_SIZE_MIN : 0;
	return missing;
}

bool log_has_kind(const struct perfbuf_log *log, enum perfbuf_kind kind)
{
	for (size_t i = 0; i < log->nr_buffers; i++)
		if (log->buffers[i]->kind == kind)
			return true;
	for (size_t i = 0; i < log->nr_stand_ins; i++)
		if (log->stand_ins[i]->kind == kind)
			return true;
	return false;
}

const struct perfbuf_buffer *log_frozen_by(const struct perfbuf_log *log)
{
	const struct perfbuf_buffer *last = NULL;

	for (size_t i = 0; i < log->nr_buffers; i++) {
		const struct perfbuf_buffer *buffer = log->buffers[i];

		if (buffer->state & PERF_BUFFER_STATE_FROZEN &&
		    (!last || buffer->freeze.fault.number > last->freeze.fault.number))
			last = buffer;
	}
	return last;
}

__u32 log_last_oops(struct perfbuf_log *log)
{
	struct perfbuf_stream *stream = must(perfbuf_stream_new(log, NULL));
	const struct perfbuf_item *item;
	struct perfbuf_fault note;
	__u32 number = 0;

	for (int ret = perfbuf_stream_refresh(stream);
	     ret >= 0 && (ret = perfbuf_stream_next(stream, &item)) > 0;)
		if (perfbuf_item_fault(item, &note) && note.fault.kind == PERF_FAULT_OOPS)
			number = note.fault.number;
	perfbuf_stream_free(stream);
	return number;
}

bool log_is_whole(const struct perfbuf_log *log)
{
	for (size_t i = 0; i < log->nr_buffers; i++)
		if (count_missing(log->buffers[i]))
			return false;
	if (log->process && log->process->problem)
		return false;
	return !log->nr_problems;
}

bool log_report_problems(const struct perfbuf_log *log)
{
	const struct perfbuf_process *process = log->process;
	bool any = log->nr_problems;

	if (process && process->problem) {
		pr_warn("%s: %s%s", log->path, process->problem,
			process->notes_lost ? "; the traces from there on are lost" : "");
		any = true;
	}
	for (size_t i = 0; i < log->nr_problems; i++)
		warn_of(log, log->problems[i].name, log->problems[i].message);
	for (size_t i = 0; i < log->nr_copies; i++)
		warn_of(log, log->copies[i],
			"left out, as another file has the same buffer and is no older");
	for (size_t i = 0; i < log->nr_buffers; i++) {
		const struct perfbuf_buffer *buffer = log->buffers[i];
		__u64 missing = count_missing(buffer);

		if (missing)
			log_warn(log, buffer,
				 "%llu of %llu bytes are missing: the dump is truncated or damaged",
				 missing, buffer->data_size + buffer->aux_size);
		any |= missing;
	}
	return any;
}

bool log_check(const struct perfbuf_log *log)
{
	log_report_problems(log);
	if (!log->nr_buffers)
		pr_warn("%s: %s", log->path, log->nr_stand_ins ?
			"none of its buffers survived the reset" : "no perf buffer to read");
	return log->nr_buffers;
}

struct perfbuf_item stand_in_loss(struct perfbuf_buffer *stand_in)
{
	struct perfbuf_reader *reader = must(perfbuf_reader_new(stand_in, NULL));
	struct perfbuf_item item;

	if (perfbuf_reader_refresh(reader, NULL) || perfbuf_reader_next(reader, &item) <= 0 ||
	    item.type != PERFBUF_DROPPED)
		item = (struct perfbuf_item){
			.type = PERFBUF_DROPPED, .buffer = stand_in, .cpu = stand_in->desc.cpu,
		};
	perfbuf_reader_free(reader);
	return item;
}

struct loss loss_of(const struct perfbuf_item *item)
{
	const struct perfbuf_buffer *buffer = item->buffer;
	struct loss loss = { item->count, item->uncorrected_least, item->uncorrected_most };

	/* Records were refused at any time until the image was taken. */
	if (item->type != PERFBUF_DROPPED && item->realtime)
		loss.realtime = item->realtime;
	else if (buffer->flags & PERF_BUFFER_PART)
		loss.realtime = MAX(item->realtime, buffer->clock.ref_realtime);
	return loss;
}
