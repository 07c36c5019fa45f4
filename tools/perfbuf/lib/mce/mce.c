// SPDX-License-Identifier: GPL-2.0
/* One record of the machine-check log. */
#include "lib/internal.h"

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

static bool read_tail(const struct perf_mce_record *record, struct perf_mce_tail *tail)
{
	size_t at = sizeof(*record) + record->mce_size;

	if (record->head.header.size < at + sizeof(*tail))
		return false;
	memcpy(tail, (const void *)record + at, sizeof(*tail));
	return true;
}

/*
 * A machine check says how many of the records before it were uncorrected. Where that
 * does not help, the ring's name tells what it was for. @before records precede the loss.
 */
void perfbuf__count_uncorrected(struct perfbuf_item *loss, __u64 before,
				const struct perf_event_header *next)
{
	const struct perfbuf_buffer *buffer = loss->buffer;
	bool critical = strstr(buffer->name, ".critical");
	struct perf_mce_tail tail;

	if (buffer->kind == PERFBUF_MCE && next && read_tail((const void *)next, &tail)) {
		loss->uncorrected_most = MIN(tail.uncorrected, loss->count);
		loss->uncorrected_least = MIN(tail.uncorrected - MIN(tail.uncorrected, before),
					      loss->count);
	} else if (critical && (buffer->kind == PERFBUF_MCE || buffer->kind == PERFBUF_RAS)) {
		loss->uncorrected_most = loss->count;
		loss->uncorrected_least = buffer->kind == PERFBUF_RAS ? loss->count : 0;
	}
}
