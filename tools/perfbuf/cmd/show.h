/* SPDX-License-Identifier: GPL-2.0 */
/* What the parts of "perfbuf show" share. */
#ifndef PERFBUF_CMD_SHOW_H
#define PERFBUF_CMD_SHOW_H

#include "cmd/source.h"
#include "errors/witness.h"
#include "source/cursor.h"
#include "source/follow.h"
#include "util/json.h"
#include "view/sample.h"
#include "view/summary.h"

/* One of the logs that are shown */
struct shown {
	const char *name;
	struct perfbuf_log *log;
	struct perfbuf_stream *stream;
	struct cursor_file *cursor;
};

struct show {
	struct shown *now;
	const struct shown *headed;	/* the last heading was of this one */
	struct follower *follower;
	struct sample_printer *samples;
	struct code_options code;
	struct witnesses witnesses;
	struct summary counts;
	enum severity severity;		/* the least that is shown; INFO for all records */
	const char *cpus, *cursor_path;
	unsigned long long last;
	__u64 since;
	bool summary, follow, several, all;
};

/* show_items.c. These are about the log @show->now. */
void print_heading(struct show *show);
void show_item(struct show *show, const struct perfbuf_item *item);
void show_news(struct show *show);
void show_stand_ins(struct show *show);
void point_at_aux(struct show *show);
void checkpoint(const struct shown *shown);

/* show_process.c. A failure has been reported. */
bool show_threads(struct show *show, struct perfbuf_log *log);

/* show_story.c. In text it does not return, as the story takes the place of the records. */
void show_story(struct show *show, struct logs *logs);

#endif /* PERFBUF_CMD_SHOW_H */
