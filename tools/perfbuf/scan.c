// SPDX-License-Identifier: GPL-2.0
/* One pass over a buffer, for the sideband that a trace depends on. */
#include "save.h"

__u64 scan_buffer(const struct perfbuf_log *log, struct perfbuf_buffer *buffer,
		  void (*visit)(const struct perfbuf_item *item, void *context), void *context)
{
	struct perfbuf_reader *reader = must(perfbuf_reader_new(buffer, NULL));
	int ret = perfbuf_reader_refresh(reader, NULL);
	struct perfbuf_item item;
	__u64 oldest = 0;

	while (ret >= 0 && (ret = perfbuf_reader_next(reader, &item)) > 0) {
		if (item.type == PERFBUF_OVERWRITTEN || item.type == PERFBUF_DAMAGED)
			oldest = item.time;
		visit(&item, context);
	}
	if (ret < 0)
		die("%s: %s", buffer_path(log, buffer->name), perfbuf_error());
	perfbuf_reader_free(reader);
	return oldest;
}
