/* SPDX-License-Identifier: GPL-2.0 */
/* Machine checks, counted in a way that points at the failing part. */
#ifndef PERFBUF_VIEW_SUMMARY_H
#define PERFBUF_VIEW_SUMMARY_H

#include "util/util.h"

/* It starts as zero. */
struct summary {
	void *tree;
	struct tally **tallies;
	size_t nr_tallies;
	__u64 lost, damaged;
};

/* @mce is NULL for an item that is no machine check. */
void summary_add(struct summary *summary, const struct perfbuf_item *item,
		 const struct perfbuf_mce *mce);
/* This leaves it empty. */
void summary_print(struct summary *summary);

#endif /* PERFBUF_VIEW_SUMMARY_H */
