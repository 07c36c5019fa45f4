// SPDX-License-Identifier: GPL-2.0
#include <unistd.h>

#include "export/part.h"
#include "util/whole.h"

/* The newest part is written anew for each addition. */
#define PART_MAX	(256 << 10)
#define BLOCK		4096

struct part {
	const char *directory;
	struct perfbuf_buffer *of;	/* whose descriptor it gets */
	unsigned long long number;	/* in its name */
	unsigned long long first_free;	/* of the numbers for a new one */
	__u64 oldest;
	struct perfbuf_cursor end;
	bool changed;
	char bytes[PART_MAX];		/* written backward, as in a ring */
};

static bool read_image(struct perfbuf_buffer *buffer, void *to, __u64 offset, size_t size)
{
	return !buffer->source->read(buffer->source, to, offset, size) ||
	       pr_fail("%s: %s", buffer->name, perfbuf_error());
}

/* A live descriptor changes now and then. The caller frees *@desc. */
static bool read_descriptor(struct perfbuf_buffer *buffer, struct perf_buffer_control *control,
			    char **desc)
{
	struct perf_buffer_control after;

	do {
		if (!read_image(buffer, control, PERF_BUFFER_CONTROL_OFFSET, sizeof(*control)))
			return false;
		*desc = must(realloc(*desc, MIN(control->desc_size, DESC_MAX) + 1));
		if (!read_image(buffer, *desc, control->desc_offset,
				MIN(control->desc_size, DESC_MAX)) ||
		    !read_image(buffer, &after, PERF_BUFFER_CONTROL_OFFSET, sizeof(after)))
			return false;
	} while (buffer->source->control &&
		 (after.desc_seq != control->desc_seq || after.desc_seq % 2));
	return true;
}

static void write_ring(struct outfile *file, const struct part *part, size_t ring_size)
{
	size_t size = part->end.bytes - part->oldest, start = -part->end.bytes & (ring_size - 1);
	size_t first = MIN(size, ring_size - start);
	const char *newest = part->bytes + PART_MAX - size;

	char *ring __free(free) = xcalloc(ring_size, 1);

	memcpy(ring + start, newest, first);
	memcpy(ring, newest + first, size - first);
	outfile_write(file, ring, ring_size);
}

static bool write_part(struct part *part)
{
	char *name __free(free) = xasprintf("%llu.%s", part->number, ring_name(part->of));
	char *desc __free(free) = NULL;
	struct perf_event_mmap_page page = { .data_offset = BLOCK, .data_size = PART_RING_MIN };
	struct perf_buffer_control control;
	struct whole_file whole;

	if (!part->changed)
		return true;
	if (!read_descriptor(part->of, &control, &desc) || !make_directory(part->directory))
		return false;

	while (page.data_size < part->end.bytes - part->oldest)
		page.data_size *= 2;
	page.data_head = -part->end.bytes;
	control = (struct perf_buffer_control){
		.magic		= PERF_BUFFER_MAGIC,
		.version	= PERF_BUFFER_VERSION_PART,
		.flags		= PERF_BUFFER_PART,
		.state		= PERF_BUFFER_STATE_ENDED,
		.desc_offset	= BLOCK + page.data_size,
		.desc_size	= MIN(control.desc_size, DESC_MAX),
		.data_oldest	= part->oldest,
		.data_reserve	= part->end.bytes,
		.data_records	= part->end.records,
		.data_dropped	= part->end.dropped,
	};

	whole = whole_begin(part->directory, name);
	outfile_write(whole.file, &page, sizeof(page));
	outfile_pad(whole.file, PERF_BUFFER_CONTROL_OFFSET - sizeof(page));
	outfile_write(whole.file, &control, sizeof(control));
	outfile_pad(whole.file, BLOCK - outfile_tell(whole.file));
	write_ring(whole.file, part, page.data_size);
	outfile_write(whole.file, desc, control.desc_size);
	part->changed = false;
	return whole_commit(&whole, true);
}

static bool load_part(struct part *part, struct perfbuf_buffer *image)
{
	size_t size, start, first;

	part->number = strtoull(image->name, NULL, 10);
	if (perfbuf_buffer_end(image, &part->end))
		return pr_fail("%s/%s: %s", part->directory, image->name, perfbuf_error());

	/* One that is not as we write them is left alone. */
	part->oldest = image->oldest;
	size = part->end.bytes - part->oldest;
	if (size > MIN(image->data_size, PART_MAX)) {
		part->number = MAX(part->number + 1, part->first_free);
		part->oldest = part->end.bytes;
		return true;
	}
	start = -part->end.bytes & (image->data_size - 1);
	first = MIN(size, image->data_size - start);
	return read_image(image, part->bytes + PART_MAX - size, image->data_offset + start,
			  first) &&
	       read_image(image, part->bytes + PART_MAX - size + first, image->data_offset,
			  size - first);
}

/* Take the buffer up to @end. @record ends there, if there is one. Damage stays as zeros. */
static bool advance(struct part *part, const struct perfbuf_cursor *end,
		    const struct perf_event_header *record, bool after_overwritten)
{
	size_t size = record ? record->size : 0;

	if (after_overwritten || end->bytes - part->oldest > PART_MAX) {
		if (!write_part(part))
			return false;
		if (part->end.bytes > part->oldest)
			part->number = MAX(part->number + 1, part->first_free);
		part->oldest = end->bytes - size;
		memset(part->bytes, 0, PART_MAX);
	}
	if (record)
		memcpy(part->bytes + PART_MAX - (end->bytes - part->oldest), record, size);
	part->changed |= end->bytes != part->end.bytes || end->dropped != part->end.dropped;
	part->end = *end;
	return true;
}

static bool take_records(struct part *part, struct perfbuf_reader *reader)
{
	int ret = perfbuf_reader_refresh(reader, NULL);
	bool overwritten = false;
	struct perfbuf_item item;

	while (ret >= 0 && (ret = perfbuf_reader_next(reader, &item)) > 0) {
		overwritten |= item.type == PERFBUF_OVERWRITTEN;
		if (item.type != PERFBUF_RECORD)
			continue;
		if (!advance(part, perfbuf_reader_tell(reader), item.record, overwritten))
			return false;
		overwritten = false;
	}
	if (ret)
		return pr_fail("%s: %s", part->of->name, perfbuf_error());
	return advance(part, perfbuf_reader_tell(reader), NULL, overwritten) && write_part(part);
}

/* Take again those records of the part that the kernel still has, in case the disk spoiled one. */
static void mend(struct part *part)
{
	struct perfbuf_reader *reader = must(perfbuf_reader_new(part->of, NULL));
	int ret = perfbuf_reader_refresh(reader, NULL);
	struct perfbuf_item item;

	while (ret >= 0 && perfbuf_reader_next(reader, &item) > 0) {
		__u64 end = perfbuf_reader_tell(reader)->bytes;
		char *copy;

		if (item.type != PERFBUF_RECORD || end > part->end.bytes ||
		    end < part->oldest + item.record->size)
			continue;
		copy = part->bytes + PART_MAX - (end - part->oldest);
		part->changed |= !!memcmp(copy, item.record, item.record->size);
		memcpy(copy, item.record, item.record->size);
	}
	perfbuf_reader_free(reader);
}

bool parts_extend(const char *directory, struct perfbuf_buffer *buffer, struct perfbuf_buffer *last,
		  unsigned long long first_free)
{
	struct part *part __free(free) = xcalloc(1, sizeof(*part));
	struct perfbuf_reader *reader;
	bool good;

	part->directory = directory;
	part->of = buffer;
	part->number = first_free;
	part->first_free = first_free;
	/* A log that had no error says so with an empty part. */
	part->changed = access(directory, F_OK);
	if (last && !load_part(part, last))
		return false;
	if (last)
		mend(part);
	reader = must(perfbuf_reader_new(buffer, &part->end));
	good = take_records(part, reader);
	perfbuf_reader_free(reader);
	return good;
}

bool part_hollow(const char *directory, struct perfbuf_buffer *image)
{
	struct part *part __free(free) = xcalloc(1, sizeof(*part));

	part->directory = directory;
	part->of = image;
	if (!load_part(part, image))
		return false;
	part->oldest = part->end.bytes;
	part->changed = true;
	return write_part(part);
}

bool image_copy(const char *directory, const char *name, struct perfbuf_buffer *buffer,
		__u64 dropped)
{
	char *block __free(free) = must(malloc(PART_MAX));
	struct whole_file whole;
	bool good = true;

	if (!make_directory(directory))
		return false;
	whole = whole_begin(directory, name);
	for (__u64 at = 0; at < buffer->source->size && good; at += PART_MAX) {
		size_t size = MIN(buffer->source->size - at, PART_MAX);

		good = read_image(buffer, block, at, size);
		outfile_write(whole.file, block, size);
	}
	if (dropped)
		outfile_rewrite(whole.file, PERF_BUFFER_CONTROL_OFFSET +
				offsetof(struct perf_buffer_control, data_dropped),
				&dropped, sizeof(dropped));
	return whole_commit(&whole, good);
}
