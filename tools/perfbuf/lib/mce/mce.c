// SPDX-License-Identifier: GPL-2.0
/* One record of the machine-check log. */
#include <zlib.h>

#include "lib/internal.h"

static __u32 checksum(const struct perf_mce_header *head)
{
	__u64 copy[MCE_RECORD_MAX / sizeof(__u64)];

	/* zlib is much faster on one long run than on three short ones. */
	memcpy(copy, head, head->header.size);
	memset((void *)copy + offsetof(struct perf_mce_header, crc), 0, sizeof(head->crc));
	return crc32(0, (const void *)copy, head->header.size);
}

bool perfbuf__mce_valid(const void *record, size_t room, enum perfbuf_kind kind)
{
	size_t least = kind == PERFBUF_MCE ? sizeof(struct perf_mce_record) :
					     sizeof(struct perf_mce_ip);
	const struct perf_mce_record *error = record;
	const struct perf_mce_header *head = record;
	size_t size;

	if (room < least)
		return false;
	size = head->header.size;
	if (head->header.type != PERF_RECORD_SAMPLE || size < least || size % 8 ||
	    size > MIN(room, MCE_RECORD_MAX))
		return false;
	if (head->type != (kind == PERFBUF_MCE ? PERF_MCE_TYPE_RECORD : PERF_MCE_TYPE_IP))
		return false;
	if (kind == PERFBUF_MCE && error->mce_size > size - least)
		return false;
	return head->crc == checksum(head);
}

void perfbuf__mce_seal(struct perf_mce_header *head)
{
	head->crc = checksum(head);
}

bool perfbuf_item_mce(const struct perfbuf_item *item, struct perfbuf_mce *mce)
{
	const struct perf_mce_record *record = (const void *)item->record;

	if (item->type != PERFBUF_RECORD || item->buffer->kind != PERFBUF_MCE)
		return false;
	mce->cpu = record->head.cpu;
	mce->seq = record->head.seq;
	mce->flags = record->flags;
	mce->known = MIN(record->mce_size, sizeof(mce->regs)) / 8 * 8;
	memcpy(&mce->regs, record + 1, mce->known);
	memset((void *)&mce->regs + mce->known, 0, sizeof(mce->regs) - mce->known);
	if (mce->known <= offsetof(struct perfbuf_mce_regs, extcpu))
		mce->regs.extcpu = mce->cpu;
	return true;
}
