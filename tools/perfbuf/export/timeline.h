/* SPDX-License-Identifier: GPL-2.0 */
/* Logs as Trace Event JSON, which Perfetto and speedscope open. */
#ifndef PERFBUF_EXPORT_TIMELINE_H
#define PERFBUF_EXPORT_TIMELINE_H

#include "story/story.h"
#include "trace/recording.h"
#include "util/output.h"

struct timeline_options {
	const char *cpus;		/* or NULL */
	__u64 since;
	const struct code_options *code;
};

/* @story has been gathered. A failure has been reported. */
bool export_timeline(struct story *story, const struct timeline_options *options,
		     struct output *output, const char *path);

#endif /* PERFBUF_EXPORT_TIMELINE_H */
