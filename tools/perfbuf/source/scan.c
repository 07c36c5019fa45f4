// SPDX-License-Identifier: GPL-2.0
#include "source/scan.h"

bool scan_buffer(const struct perfbuf_log *log, struct perfbuf_buffer *buffer, scan_visitor *visit,
		 void *context, __u64 *complete_from)
{
	struct perfbuf_reader *reader = must(perfbuf_reader_new(buffer, NULL));
	int ret = perfbuf_reader_refresh(reader, NULL);
	struct perfbuf_item item;
	__u64 oldest = 0, lost = 0;

	while (ret >= 0 && (ret = perfbuf_reader_next(reader, &item)) > 0) {
		if (item.type == PERFBUF_OVERWRITTEN || item.type == PERFBUF_DAMAGED)
			lost = item.time;
		/* To lose the newest records is no reason to give up the others. */
		else if (item.type == PERFBUF_RECORD)
			oldest = lost;
		visit(&item, context);
	}
	if (ret < 0)
		log_warn(log, buffer, "%s", perfbuf_error());
	if (complete_from)
		*complete_from = MAX(*complete_from, oldest);
	perfbuf_reader_free(reader);
	return ret >= 0;
}
