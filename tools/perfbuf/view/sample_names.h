/* SPDX-License-Identifier: GPL-2.0 */
/* The names of the tasks and of the code in the samples of a log. */
#ifndef PERFBUF_VIEW_SAMPLE_NAMES_H
#define PERFBUF_VIEW_SAMPLE_NAMES_H

#include "code/names.h"
#include "trace/history.h"

/* All but @kernel starts as zero, and is read when it is first needed. */
struct sample_names {
	struct kernel_names kernel;
	struct process_code *process;	/* if the log is of one; its owner sets this */
	struct recording recording;
	struct history *history;
	bool tried;
};

/* An empty string if it is not known */
const char *sample_task(struct sample_names *names, const struct perfbuf_item *item);
/* Of an @address in @item. One that is returned to belongs to the call before it. */
struct place sample_place(struct sample_names *names, const struct perfbuf_item *item,
			  __u64 address, bool returned_to);

#endif /* PERFBUF_VIEW_SAMPLE_NAMES_H */
