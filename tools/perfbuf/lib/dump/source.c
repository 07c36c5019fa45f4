// SPDX-License-Identifier: GPL-2.0
/* The image of one buffer, put together from its pages in a dump. */
#include "lib/dump/dump.h"

/* A part of the image: equal chunks, and in the dump an array of pointers to them. */
struct part {
	__u64 offset, size;
	__u64 pointers, chunk_size;
};

enum { CONTROL, DATA, AUX, DESC, NR_PARTS };

struct source {
	struct perfbuf_source public;
	struct dump *dump;
	struct part parts[NR_PARTS];
};

static const struct part *part_at(const struct source *source, __u64 offset)
{
	for (const struct part *part = source->parts; part < source->parts + NR_PARTS; part++)
		if (offset - part->offset < part->size)
			return part;
	return NULL;
}

/* Within one page */
static int read_piece(struct source *source, void *to, __u64 offset, size_t size)
{
	const struct part *part = part_at(source, offset);
	struct dump *dump = source->dump;
	__u64 chunk, index;

	if (!part)
		return perfbuf__fail(EBADMSG, "the image has no byte %llu", offset);
	offset -= part->offset;
	index = offset / part->chunk_size;
	return perfbuf__peek_pointer(dump, &chunk,
				     part->pointers + index * dump->table.word_size) ?:
	       perfbuf__peek(dump, to, chunk + offset % part->chunk_size, size);
}

static int source_read(struct perfbuf_source *public, void *to, __u64 offset, size_t size)
{
	struct source *source = container_of(public, struct source, public);
	size_t page_size = source->dump->page_size;

	while (size) {
		size_t piece = MIN(size, page_size - offset % page_size);
		const struct part *part = part_at(source, offset);
		int err = read_piece(source, to, offset, piece);

		if (err && part != &source->parts[DATA] && part != &source->parts[AUX])
			return err;
		if (err)
			memset(to, 0, piece);
		to += piece;
		offset += piece;
		size -= piece;
	}
	return 0;
}

static bool source_lacks(struct perfbuf_source *public, __u64 offset, __u64 size)
{
	struct source *source = container_of(public, struct source, public);
	size_t page_size = source->dump->page_size;
	char byte;

	for (__u64 at = offset; at < offset + size; at += page_size - at % page_size)
		if (read_piece(source, &byte, at, 1))
			return true;
	return false;
}

static void source_close(struct perfbuf_source *public)
{
	free(container_of(public, struct source, public));
}

/* The parts follow one another, so their sizes are enough to place them. */
static int find_parts(struct source *source, __u64 held)
{
	const struct perf_buffer_table *table = &source->dump->table;
	struct part *parts = source->parts;
	struct dump *dump = source->dump;
	size_t page_size = dump->page_size;
	__u32 nr_chunks;
	__u64 ring, magic;
	int err;

	for (int i = 0; i < NR_PARTS; i++)
		parts[i].chunk_size = page_size;
	err = perfbuf__peek_pointer(dump, &ring, held + table->held_ring);
	if (err)
		return err;
	parts[CONTROL].size = page_size;
	parts[CONTROL].pointers = ring + table->ring_control_page;
	parts[DATA].pointers = ring + table->ring_chunks;

	err = perfbuf__load(&source->public, CONTROL_FIELD(magic), &magic);
	if (!err && magic != PERF_BUFFER_MAGIC)
		return perfbuf__fail(EBADMSG, "the control page is damaged or left out");
	err = err ?: perfbuf__load(&source->public, PAGE_FIELD(data_size), &parts[DATA].size) ?:
	      perfbuf__load(&source->public, PAGE_FIELD(aux_size), &parts[AUX].size) ?:
	      perfbuf__load(&source->public, CONTROL_FIELD(desc_size), &parts[DESC].size) ?:
	      perfbuf__peek(dump, &nr_chunks, ring + table->ring_nr_chunks, sizeof(nr_chunks)) ?:
	      perfbuf__peek_pointer(dump, &parts[AUX].pointers, ring + table->ring_aux_pages) ?:
	      perfbuf__peek_pointer(dump, &parts[DESC].pointers, held + table->held_desc_pages);
	if (err)
		return err;
	if (!nr_chunks || !parts[DATA].size || parts[DATA].size > RING_MAX ||
	    parts[DATA].size % ((__u64)nr_chunks * page_size) || parts[AUX].size > RING_MAX ||
	    parts[AUX].size % page_size || parts[DESC].size > DESC_MAX)
		return perfbuf__fail(EBADMSG, "the control page has impossible sizes");

	parts[DATA].chunk_size = parts[DATA].size / nr_chunks;
	for (int i = DATA; i < NR_PARTS; i++)
		parts[i].offset = parts[i - 1].offset + parts[i - 1].size;
	source->public.size = parts[DESC].offset + parts[DESC].size;
	if (source->public.size > dump->room)
		return perfbuf__fail(EBADMSG, "the control page has impossible sizes: %s",
				     "the machine had less memory");
	return 0;
}

/* @held is the address of the kernel's object. */
struct perfbuf_source *perfbuf__dump_source(struct dump *dump, __u64 held)
{
	struct source *source = perfbuf__zalloc(sizeof(*source));
	int err;

	if (!source)
		return NULL;
	source->dump = dump;
	source->public = (struct perfbuf_source) {
		.read = source_read,
		.lacks = source_lacks,
		.close = source_close,
		.fd = -1,
		.dumped = true,
	};
	err = find_parts(source, held);
	if (!err)
		return &source->public;
	free(source);
	errno = -err;
	return NULL;
}
