/* SPDX-License-Identifier: GPL-2.0 */
/* One pass over a buffer, for the sideband that a trace depends on. */
#ifndef PERFBUF_SOURCE_SCAN_H
#define PERFBUF_SOURCE_SCAN_H

#include "source/log.h"

typedef void scan_visitor(const struct perfbuf_item *item, void *context);

/*
 * Visit all that @buffer holds. If older records are lost, *@complete_from, unless it is
 * NULL, is raised to the time of the oldest that is left. A failure has been reported.
 */
bool scan_buffer(const struct perfbuf_log *log, struct perfbuf_buffer *buffer, scan_visitor *visit,
		 void *context, __u64 *complete_from);

/* The body of a record of @type other than a sample, if it has @size bytes at least */
static inline const void *record_body(const struct perfbuf_item *item, __u32 type, size_t size)
{
	if (!item->record || item->record->type != type ||
	    item->body_size < sizeof(*item->record) + size)
		return NULL;
	return item->record + 1;
}

/* A copy of the string that follows the first @size bytes of a body that has them */
static inline char *record_string(const struct perfbuf_item *item, size_t size)
{
	return must(strndup((const char *)(item->record + 1) + size,
			    item->body_size - sizeof(*item->record) - size));
}

#endif /* PERFBUF_SOURCE_SCAN_H */
