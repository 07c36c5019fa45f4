/* SPDX-License-Identifier: GPL-2.0 */
/* Is this machine failing, and which part? */
#ifndef PERFBUF_ERRORS_HEALTH_H
#define PERFBUF_ERRORS_HEALTH_H

#include "errors/reports.h"

#define DAY	(24 * 3600 * NSEC_PER_SEC)
#define RECENT	(30 * DAY)

/* The exit statuses of a monitoring plugin */
enum verdict { HEALTHY, WARNING, FAILING, CANNOT_TELL };

/* Something to replace, or as near to that as the errors allow. Counts are the hardware's. */
struct part {
	const char *name;
	const char *dimm, *device;	/* if it is one */
	enum component component;
	enum verdict verdict;
	const char *reason;		/* NULL if it is healthy */
	const char *trend;
	const struct report *latest;
	const struct report *gravest;	/* since health.from, unless all were corrected */

	__u64 total[NR_SEVERITIES];
	__u64 recent[NR_SEVERITIES];	/* since health.from */
	__u64 last_day, last_week, week_before, worst_day;
	__u64 first, last;
	size_t nr_pages;
};

struct health {
	__u64 now;
	__u64 since;			/* errors before this are left out */
	__u64 from;			/* and only those from here on can name a part */

	enum verdict verdict;
	struct part *parts;		/* the worst first */
	size_t nr_parts, nr_named;
	__u64 recent, total;		/* errors of all parts */
	__u64 old_uncorrected;		/* before @from */
	struct loss lost;		/* since @from */
};

/* What to replace for @error, as "DIMM_B2". It is interned. */
const char *part_name(const struct hw_error *error);
/* @reports is joined. The first three fields of @health are filled in, and the rest is zero. */
void health_assess(struct health *health, const struct reports *reports);

#endif /* PERFBUF_ERRORS_HEALTH_H */
