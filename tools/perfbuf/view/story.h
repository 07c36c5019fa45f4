/* SPDX-License-Identifier: GPL-2.0 */
/* What follows the verdict: the CPU at fault, the others, and the last events. */
#ifndef PERFBUF_VIEW_STORY_H
#define PERFBUF_VIEW_STORY_H

#include "code/lines.h"
#include "story/story.h"
#include "view/sample.h"

struct story_view {
	const struct story *story;
	const struct code_options *code;
	struct sample_printer *samples;
	const char *cpus;		/* only these, each in full; or NULL */
	size_t last;			/* branches of a trace; 0 to decode none */
	__u64 since;

	/* Prints a record, or a loss, as it would be among all of them. */
	void (*print)(void *context, const struct perfbuf_item *item);
	void *context;
};

/* These report a failure. */
bool print_cpus(const struct story_view *view, struct kernel_lines *lines);
bool print_last_events(const struct story_view *view);

#endif /* PERFBUF_VIEW_STORY_H */
