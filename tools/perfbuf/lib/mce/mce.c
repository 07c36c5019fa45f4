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
