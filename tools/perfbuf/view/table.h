/* SPDX-License-Identifier: GPL-2.0 */
/* The table of logs and buffers, with their figures. */
#ifndef PERFBUF_VIEW_TABLE_H
#define PERFBUF_VIEW_TABLE_H

#include "util/util.h"

/* It starts as zero. */
struct table {
	bool headed;
	bool failed;			/* some figures could not be had; that has been reported */
};

/* A row for @log, and with @buffers one for each of those */
void table_add_log(struct table *table, const struct perfbuf_log *log, const char *name,
		   bool buffers);
void table_add_unreadable(struct table *table, const char *path, const char *name, const char *why);

/* Here, a stand-in is a buffer like the others. */
static inline size_t nr_listed(const struct perfbuf_log *log)
{
	return log->nr_buffers + log->nr_stand_ins;
}

#endif /* PERFBUF_VIEW_TABLE_H */
