// SPDX-License-Identifier: GPL-2.0
/* Sealed records, which have a checksum and a number. */
#include <zlib.h>

#include "lib/internal.h"

static __u32 checksum(const struct perf_sealed_header *head)
{
	__u64 copy[PERF_SEALED_SIZE_MAX / sizeof(__u64)];

	/* zlib is much faster on one long run than on three short ones. */
	memcpy(copy, head, head->header.size);
	memset((void *)copy + offsetof(struct perf_sealed_header, crc), 0, sizeof(head->crc));
	return crc32(0, (const void *)copy, head->header.size);
}

/* Also that it is long enough for the fields that a reader of this @buffer takes from it */
bool perfbuf__seal_is_good(const struct perfbuf_buffer *buffer, const void *record, size_t room)
{
	const struct perf_sealed_header *head = record;
	const struct perf_mce_record *error = record;
	size_t size, least = buffer->kind == PERFBUF_MCE ? sizeof(*error) :
			     buffer->kind == PERFBUF_MCE_IP ? sizeof(struct perf_mce_ip) :
							      sizeof(*head);

	if (room < least)
		return false;
	size = head->header.size;
	if (head->header.type != PERF_RECORD_SAMPLE || size < least || size % 8 ||
	    size > MIN(room, PERF_SEALED_SIZE_MAX) ||
	    head->type != (__u16)buffer->events[0]->attr.config)
		return false;
	if (buffer->kind == PERFBUF_MCE && error->mce_size > size - least)
		return false;
	return head->crc == checksum(head);
}

void perfbuf__seal(struct perf_sealed_header *head)
{
	head->crc = checksum(head);
}
