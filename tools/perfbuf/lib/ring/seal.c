// SPDX-License-Identifier: GPL-2.0
/* Sealed records, which have a checksum and a number. */
#include <zlib.h>

#include "lib/internal.h"

static __u32 checksum(const struct perf_sealed_header *head)
{
	size_t size = head->header.size, first = MIN(size, PERF_SEALED_SIZE_MAX);
	__u64 copy[PERF_SEALED_SIZE_MAX / sizeof(__u64)];
	__u32 crc;

	/* zlib is much faster on one long run than on three short ones. */
	memcpy(copy, head, first);
	memset((void *)copy + offsetof(struct perf_sealed_header, crc), 0, sizeof(head->crc));
	crc = crc32(0, (const void *)copy, first);
	return size == first ? crc : crc32(crc, (const void *)head + first, size - first);
}

static size_t least_size(const struct perfbuf_buffer *buffer)
{
	return buffer->kind == PERFBUF_MCE ? sizeof(struct perf_mce_record) :
	       buffer->kind == PERFBUF_MCE_IP ? sizeof(struct perf_mce_ip) :
	       buffer->kind == PERFBUF_RAS ? sizeof(struct perf_ras_record) :
					     sizeof(struct perf_sealed_header);
}

/* Also that it is long enough for the fields that a reader of this @buffer takes from it */
bool perfbuf__seal_is_good(const struct perfbuf_buffer *buffer, const void *record, size_t room)
{
	const struct perf_sealed_header *head = record;
	const struct perf_mce_record *error = record;
	size_t size, least = least_size(buffer);

	if (room < least)
		return false;
	size = head->header.size;
	if (head->header.type != PERF_RECORD_SAMPLE || size < least || size % 8 ||
	    size > room || head->type != (__u16)buffer->events[0]->attr.config)
		return false;
	if (size > PERF_SEALED_SIZE_MAX &&
	    (size > PERF_SHARED_SIZE_MAX || !perfbuf__is_shared(buffer)))
		return false;
	if (buffer->kind == PERFBUF_RAS && !perfbuf__ras_is_sound(record))
		return false;
	if (buffer->kind == PERFBUF_MCE && error->mce_size > size - least)
		return false;
	return head->crc == checksum(head);
}

void perfbuf__seal(struct perf_sealed_header *head)
{
	head->crc = checksum(head);
}
