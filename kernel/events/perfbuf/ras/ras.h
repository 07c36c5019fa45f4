/* SPDX-License-Identifier: GPL-2.0 */
/* Writing the ras log. */
#ifndef _PERFBUF_RAS_RAS_H
#define _PERFBUF_RAS_RAS_H

#include <linux/perf_ras.h>

/* Each has rings of its own, so that a storm of one does not evict the others. */
enum perf_ras_topic { PERF_RAS_ERRORS, PERF_RAS_LINKS, PERF_RAS_PAGES };

struct perf_ras_report {
	enum perf_ras_kind	kind;
	enum perf_ras_topic	topic;
	enum perf_ras_severity	severity;
	u16			flags;
	const void		*fields;
	size_t			fields_size;	/* a multiple of 8 */
	const char		*text[3];	/* up to the first NULL */
	const void		*data;
	size_t			data_size;
};

#define PERF_RAS_FIELDS(object)	.fields = &(object), .fields_size = sizeof(object)

void perf_ras_write(const struct perf_ras_report *report);

#endif /* _PERFBUF_RAS_RAS_H */
