// SPDX-License-Identifier: GPL-2.0
/* One record of the log of other hardware errors. */
#include "lib/internal.h"

static bool is_within(const struct perf_ras_record *record, __u32 part)
{
	size_t start = offsetof(struct perf_ras_record, head.type) + PERF_RAS_OFFSET(part);

	return start >= sizeof(*record) && start + PERF_RAS_SIZE(part) <= record->head.header.size;
}

bool perfbuf__ras_is_sound(const struct perf_ras_record *record)
{
	size_t length = PERF_RAS_SIZE(record->text);

	return is_within(record, record->fields) && is_within(record, record->data) &&
	       is_within(record, record->text) &&
	       (!length || !((const char *)perfbuf_ras_part(record, record->text))[length - 1]);
}

const struct perf_ras_record *perfbuf_item_ras(const struct perfbuf_item *item)
{
	if (item->type != PERFBUF_RECORD || item->buffer->kind != PERFBUF_RAS)
		return NULL;
	return (const void *)item->record;
}
