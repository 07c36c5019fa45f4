/* SPDX-License-Identifier: GPL-2.0 */
/* A trace as libipt wants it, in one piece, with only a little of it in memory. */
#ifndef PERFBUF_TRACE_PT_WINDOW_H
#define PERFBUF_TRACE_PT_WINDOW_H

#include "trace/pt.h"

struct pt_window {
	struct trace *trace;
	__u8 *bytes;			/* from trace->from to trace->to */
	size_t size;
	size_t start, end;		/* of those that are there; the rest read as 0 */
	size_t good_below;		/* no step of a decoder gets from here to @end */
};

void pt_window_open(struct pt_window *window, struct trace *trace);
void pt_window_close(struct pt_window *window);
void pt_window_move(struct pt_window *window, size_t offset);

/* Call this before each step of a decoder, which is at @offset and never goes back. */
static inline void pt_window_follow(struct pt_window *window, size_t offset)
{
	if (offset >= window->good_below)
		pt_window_move(window, offset);
}

#endif /* PERFBUF_TRACE_PT_WINDOW_H */
