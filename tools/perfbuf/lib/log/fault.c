// SPDX-License-Identifier: GPL-2.0
/* The records of the log of faults. */
#include "lib/internal.h"

/* A part that is not within the record is taken as empty. */
static const void *part_of(const struct perf_fault_record *record, __u32 where, size_t *size)
{
	size_t offset = offsetof(struct perf_sealed_header, type) + (where & 0xffff);

	*size = where >> 16;
	if (offset % 8 || offset + *size > record->head.header.size)
		*size = 0;
	return *size ? (const char *)record + offset : NULL;
}

bool perfbuf_item_fault(const struct perfbuf_item *item, struct perfbuf_fault *fault)
{
	const struct perf_fault_record *record = (const void *)item->record;
	size_t size;

	if (item->type != PERFBUF_RECORD || item->event->attr.config != PERF_FAULT_TYPE ||
	    strcmp(item->event->pmu, "faults") || record->head.header.size < sizeof(*record))
		return false;

	*fault = (struct perfbuf_fault){ .fault = record->fault, .flags = record->flags };
	perfbuf__end_strings(&fault->fault);
	fault->frames = part_of(record, record->frames, &size);
	fault->nr_frames = size / sizeof(__u64);
	fault->names = part_of(record, record->names, &size);
	if (!size || fault->names[size - 1])
		fault->names = "";
	return true;
}
