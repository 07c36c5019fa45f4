// SPDX-License-Identifier: GPL-2.0
/*
 * A flattened dump, which is what a writer that cannot seek leaves: a run of records,
 * each with some bytes of the dump and the offset at which they belong. Where two
 * overlap, the later one counts. An index of them lets the dump be read in place.
 */
#include "lib/dump/dump.h"

#define SIGNATURE	"makedumpfile"
#define FIRST_RECORD	4096
#define END_MARK	(~0ULL)
#define RECORDS_MAX	BIT_ULL(25)
#define OFFSET_MAX	BIT_ULL(56)

struct record {
	__u64 offset, end;		/* in the dump */
	__u64 position;			/* of its bytes in the file */
	__u64 reach;			/* the highest end of this and all before it */
};

struct flat {
	int fd;
	struct record *records;		/* by offset */
	size_t nr_records;
	__u64 last_header;		/* the position of one that ends the records, or 0 */
};

bool perfbuf__is_flat(int fd)
{
	char start[sizeof(SIGNATURE)];

	return !perfbuf__pread(fd, start, 0, sizeof(start)) &&
	       !memcmp(start, SIGNATURE, sizeof(start));
}

static int add_record(struct flat *flat, __u64 offset, __u64 size, __u64 position)
{
	if (flat->nr_records == RECORDS_MAX)
		return perfbuf__fail(EFBIG, "the flattened dump has over %llu records",
				     RECORDS_MAX);
	if (grow(flat->records, flat->nr_records))
		return -ENOMEM;
	flat->records[flat->nr_records++] = (struct record){ offset, offset + size, position, 0 };
	return 0;
}

/* Returns 1, with a message, if the records break off. */
static int scan(struct flat *flat, __u64 file_size)
{
	__u64 header[2], offset, size;

	for (__u64 at = FIRST_RECORD; at + sizeof(header) <= file_size; at += size) {
		if (perfbuf__pread(flat->fd, header, at, sizeof(header)))
			return -errno;
		offset = be64toh(header[0]);
		size = be64toh(header[1]);
		flat->last_header = at;
		if (offset == END_MARK)
			return 0;
		if (offset > OFFSET_MAX || !size || size > OFFSET_MAX)
			return !!perfbuf__fail(EBADMSG,
					       "the flattened dump is damaged at byte %llu", at);
		flat->last_header = 0;
		at += sizeof(header);
		if (add_record(flat, offset, MIN(size, file_size - at), at))
			return -errno;
	}
	return !!perfbuf__fail(EBADMSG, "the flattened dump is truncated, after %llu bytes",
			       file_size);
}

/* Where the records end, if that is within the first @size bytes of the file; else 0. */
__u64 perfbuf__flat_end(int fd, __u64 size)
{
	struct flat flat = { .fd = fd };

	scan(&flat, size);
	free(flat.records);
	return flat.last_header;
}

static int compare_offsets(const void *a, const void *b)
{
	return compare(((const struct record *)a)->offset, ((const struct record *)b)->offset);
}

/* Unless it is @whole, perfbuf_error() says where it breaks off. */
struct flat *perfbuf__flat_open(int fd, __u64 size, bool *whole)
{
	struct flat *flat = perfbuf__zalloc(sizeof(*flat));
	__u64 reach = 0;
	int ret;

	if (!flat)
		return NULL;
	flat->fd = fd;
	ret = scan(flat, size);
	if (ret < 0) {
		perfbuf__flat_close(flat);
		return NULL;
	}
	*whole = !ret;
	if (flat->nr_records)
		qsort(flat->records, flat->nr_records, sizeof(*flat->records), compare_offsets);
	for (size_t i = 0; i < flat->nr_records; i++) {
		reach = MAX(reach, flat->records[i].end);
		flat->records[i].reach = reach;
	}
	return flat;
}

void perfbuf__flat_close(struct flat *flat)
{
	if (flat)
		free(flat->records);
	free(flat);
}

__u64 perfbuf__flat_size(const struct flat *flat)
{
	return flat->nr_records ? flat->records[flat->nr_records - 1].reach : 0;
}

/* The record that has the byte at @offset, or NULL. That holds up to *@until at least. */
static const struct record *find(const struct flat *flat, __u64 offset, __u64 *until)
{
	const struct record *records = flat->records, *found = NULL;
	size_t low = 0, high = flat->nr_records;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (records[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	*until = low < flat->nr_records ? records[low].offset : ~0ULL;
	while (low-- && records[low].reach > offset)
		if (records[low].end > offset &&
		    (!found || records[low].position > found->position))
			found = &records[low];
	if (found)
		*until = MIN(*until, found->end);
	return found;
}

/* Returns 1 if some of the bytes are in no record. Those read as zeros. */
int perfbuf__flat_read(const struct flat *flat, void *to, __u64 offset, size_t size)
{
	bool holes = false;

	if (offset > 2 * OFFSET_MAX)
		offset = 2 * OFFSET_MAX;
	for (size_t part; size; to += part, offset += part, size -= part) {
		__u64 until;
		const struct record *record = find(flat, offset, &until);

		part = MIN(size, until - offset);
		holes |= !record;
		if (!record)
			memset(to, 0, part);
		else if (perfbuf__pread(flat->fd, to, record->position + offset - record->offset,
					part))
			return -errno;
	}
	return holes;
}
