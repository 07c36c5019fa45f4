/* SPDX-License-Identifier: GPL-2.0 */
/* Hardware errors, counted in a way that points at the failing part. */
#ifndef PERFBUF_VIEW_SUMMARY_H
#define PERFBUF_VIEW_SUMMARY_H

#include "errors/error.h"

/* It starts as zero. */
struct summary {
	void *tree;
	struct tally **tallies;
	size_t nr_tallies;
	__u64 lost, damaged, uncorrected_least, uncorrected_most;
};

void summary_add(struct summary *summary, __u64 realtime, const struct hw_error *error);
void summary_add_loss(struct summary *summary, const struct perfbuf_item *item);
/* This leaves it empty. */
void summary_print(struct summary *summary);

#endif /* PERFBUF_VIEW_SUMMARY_H */
