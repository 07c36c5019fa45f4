// SPDX-License-Identifier: GPL-2.0
/*
 * The parser of notes. Those of a core can be gigabytes long and cut off anywhere,
 * so they are walked in the file; libelf would load them whole, or not at all.
 */
#include <elf.h>
#include <stdio.h>

#include "lib/process/process.h"

#define NOTE_ALIGN	4
/* The kernel writes far fewer. */
#define HANDLED_MAX	64
#define UNMAPPED_MAX	4096

struct source {
	struct perfbuf_source public;
	int fd;
	__u64 offset;
};

static int source_read(struct perfbuf_source *public, void *to, __u64 offset, size_t size)
{
	struct source *source = container_of(public, struct source, public);

	if (offset > public->size || size > public->size - offset)
		return perfbuf__fail(EBADMSG, "the image is longer than its note");
	return perfbuf__pread(source->fd, to, source->offset + offset, size);
}

static void source_close(struct perfbuf_source *public)
{
	free(container_of(public, struct source, public));
}

static struct perfbuf_source *note_source(const struct process *process, const struct note *note)
{
	struct source *source = perfbuf__zalloc(sizeof(*source));

	if (!source)
		return NULL;
	source->fd = process->fd;
	source->offset = note->offset;
	source->public = (struct perfbuf_source) {
		.read = source_read,
		.close = source_close,
		.size = note->size,
		.fd = -1,
		.dumped = process->public.kind == PERFBUF_PROCESS_CORE,
	};
	return &source->public;
}

/* "TID" for a thread's first buffer, then "TID.2" and so on */
static int give_to_thread(struct perfbuf_thread *thread, struct perfbuf_buffer *buffer)
{
	char *name;

	if (grow(thread->buffers, thread->nr_buffers))
		return -ENOMEM;
	if ((thread->nr_buffers ? asprintf(&name, "%d.%zu", thread->tid, thread->nr_buffers + 1) :
				  asprintf(&name, "%d", thread->tid)) < 0)
		return perfbuf__fail_errno();
	free(buffer->name);
	buffer->name = name;
	thread->buffers[thread->nr_buffers++] = buffer;
	memcpy(thread->name, buffer->thread.comm, sizeof(thread->name));
	return 0;
}

static int add_image(struct process *process, const struct note *note)
{
	struct perfbuf_process *public = &process->public;
	struct perfbuf_log *log = public->log;
	struct perfbuf_thread *thread;
	struct perfbuf_buffer *buffer;
	char name[32];
	int err;

	/* Only an image that parses can say whose it is. */
	snprintf(name, sizeof(name), "note-%zu", ++process->nr_images);
	if (perfbuf__log_add(log, note_source(process, note), name))
		return perfbuf__log_problem(log, name, errno);
	buffer = log->buffers[log->nr_buffers - 1];
	if (buffer->desc.tid <= 0 || buffer->desc.cpu != -1 || buffer->kind >= PERFBUF_MCE) {
		perfbuf_buffer_close(log->buffers[--log->nr_buffers]);
		perfbuf__fail(EBADMSG, "not the buffer of a thread");
		return perfbuf__log_problem(log, name, EBADMSG);
	}
	public->pid = public->pid ?: buffer->desc.pid;
	public->untraced = MAX(public->untraced, buffer->thread.untraced);

	err = perfbuf__thread(process, buffer->desc.tid, &thread);
	if (thread)
		return give_to_thread(thread, buffer);
	perfbuf_buffer_close(log->buffers[--log->nr_buffers]);
	return err;
}

static int add_missing(struct process *process, const struct note *note)
{
	struct perf_note_missing missing;
	struct perfbuf_thread *thread;
	int err;

	if (note->size < sizeof(missing))
		return perfbuf__process_problem(process, "the note at %llu is damaged: too short",
						note->offset);
	err = perfbuf__pread(process->fd, &missing, note->offset, sizeof(missing)) ?:
	      perfbuf__thread(process, missing.tid, &thread);
	if (err || !thread)
		return err;
	if (grow(thread->missing, thread->nr_missing))
		return -ENOMEM;
	thread->missing[thread->nr_missing++] = missing;
	return 0;
}

static int report_damage(struct process *process, const struct note *note)
{
	return perfbuf__process_problem(process, "the note at %llu is damaged", note->offset);
}

static int add_handled(struct process *process, const struct note *note)
{
	struct perfbuf_handled handled;
	struct perfbuf_thread *thread;
	struct note image = *note;
	int err;

	if (note->size < sizeof(handled.note))
		return report_damage(process, note);
	err = perfbuf__pread(process->fd, &handled.note, note->offset, sizeof(handled.note));
	if (err || handled.note.image_offset > note->size)
		return err ?: report_damage(process, note);

	image.offset += handled.note.image_offset;
	image.size -= handled.note.image_offset;
	handled.buffer = perfbuf_buffer_new(note_source(process, &image), "fault");
	if (!handled.buffer)
		return report_damage(process, note);

	/* Its own buffer came first, unless the thread is not wanted. */
	thread = (void *)perfbuf_process_thread(&process->public, handled.buffer->desc.tid);
	if (thread && thread->nr_buffers && thread->nr_handled < HANDLED_MAX) {
		err = grow(thread->handled, thread->nr_handled) ? -ENOMEM : 0;
		if (!err) {
			thread->handled[thread->nr_handled++] = handled;
			return 0;
		}
	}
	perfbuf_buffer_close(handled.buffer);
	return err;
}

static bool has_unmapped(const struct perfbuf_process *process,
			 const struct perf_note_unmapped *range)
{
	for (size_t i = 0; i < process->nr_unmapped; i++)
		if (!memcmp(&process->unmapped[i], range, sizeof(*range)))
			return true;
	return false;
}

/* Each thread of a live process repeats them. */
static int add_unmapped(struct process *process, const struct note *note)
{
	struct perfbuf_process *public = &process->public;
	struct perf_note_unmapped range;

	if (note->size % sizeof(range) || note->size / sizeof(range) > UNMAPPED_MAX)
		return report_damage(process, note);
	for (size_t at = 0; at < note->size; at += sizeof(range)) {
		int err = perfbuf__pread(process->fd, &range, note->offset + at, sizeof(range));

		if (err || public->nr_unmapped == UNMAPPED_MAX)
			return err ?: report_damage(process, note);
		if (has_unmapped(public, &range))
			continue;
		if (grow(public->unmapped, public->nr_unmapped))
			return -ENOMEM;
		public->unmapped[public->nr_unmapped++] = range;
	}
	return 0;
}

/* Returns 1 if the note does not end by @end. The headers of both ELF classes are alike. */
static int read_header(int fd, __u64 offset, __u64 end, struct note *note)
{
	Elf32_Nhdr header;
	int err;

	*note = (struct note){};
	if (offset > end || end - offset < sizeof(header))
		return 1;
	err = perfbuf__pread(fd, &header, offset, sizeof(header));
	if (err)
		return err;
	offset += sizeof(header);
	note->type = header.n_type;
	note->size = header.n_descsz;
	note->offset = offset + roundup((__u64)header.n_namesz, NOTE_ALIGN);
	/* A note need not have a name, but zeros are no notes. */
	if (!(header.n_namesz | header.n_descsz | header.n_type) || note->offset > end)
		return 1;
	err = perfbuf__pread(fd, note->name, offset, MIN(header.n_namesz, sizeof(note->name) - 1));
	return err ?: note->size > end - note->offset;
}

static bool is_ours(const struct note *note)
{
	return !strcmp(note->name, PERF_NOTE_NAME);
}

bool perfbuf__starts_with_note(int fd)
{
	struct note note;

	return !read_header(fd, 0, ~0ULL, &note) && is_ours(&note);
}

int perfbuf__read_notes(struct process *process, __u64 offset, __u64 size,
			int (*other)(struct process *process, const struct note *note,
				     void *context),
			void *context)
{
	struct perfbuf_process *public = &process->public;
	__u64 end = offset + size;
	struct note note;
	int ret = 0;

	while (offset < end && !ret) {
		ret = read_header(process->fd, offset, MIN(end, public->size), &note);
		if (ret)
			break;
		if (!is_ours(&note))
			ret = other ? other(process, &note, context) : 0;
		else if (note.type == PERF_NOTE_BUFFER)
			ret = add_image(process, &note);
		else if (note.type == PERF_NOTE_MISSING)
			ret = add_missing(process, &note);
		else if (note.type == PERF_NOTE_FAULT)
			ret = add_handled(process, &note);
		else if (note.type == PERF_NOTE_UNMAPPED)
			ret = add_unmapped(process, &note);
		offset = note.offset + roundup((__u64)note.size, NOTE_ALIGN);
	}
	if (ret <= 0)
		return ret;

	public->notes_lost = true;
	if (public->kind == PERFBUF_PROCESS_COPY)
		return perfbuf__process_problem(process,
						"the copy is truncated or damaged, from byte %llu",
						offset);
	if (end > public->size)
		return perfbuf__process_problem(process,
						"the core is truncated within its notes: it has %llu of %llu bytes",
						public->size, public->full_size);
	return perfbuf__process_problem(process, "the notes are damaged, from byte %llu", offset);
}
