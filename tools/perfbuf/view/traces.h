/* SPDX-License-Identifier: GPL-2.0 */
/* The ends of the traces of a log. */
#ifndef PERFBUF_VIEW_TRACES_H
#define PERFBUF_VIEW_TRACES_H

#include "code/lines.h"
#include "trace/flow.h"

/* The traces of a log, ready to be decoded one by one */
struct traces_view {
	struct recording recording;
	struct scene scene;
	struct kernel_lines lines;
	size_t last;			/* branches to print of each */
};

/* With @cpus, only theirs. A failure has been reported, and @view is to be closed all the same. */
bool traces_view_open(struct traces_view *view, struct perfbuf_log *log, const char *cpus,
		      const struct code_options *options, size_t last);
/* How the traces of the thread @tid end, or with -1 all */
void traces_view_print(struct traces_view *view, __s32 tid);
/* NULL if it has none */
struct trace *traces_view_of_thread(struct traces_view *view, __s32 tid);
/* How the trace of one CPU ends, if it has one */
void traces_view_print_cpu(struct traces_view *view, int cpu);
/* As ending_in_short() */
char *traces_view_cpu_in_short(struct traces_view *view, int cpu);
/* Returns whether all traces and their code could be read. */
bool traces_view_close(struct traces_view *view);

#endif /* PERFBUF_VIEW_TRACES_H */
