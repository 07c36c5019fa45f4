/* SPDX-License-Identifier: GPL-2.0 */
/* How a trace ends, in words: why, inside which calls, and by which branches. */
#ifndef PERFBUF_VIEW_ENDING_H
#define PERFBUF_VIEW_ENDING_H

#include "code/lines.h"
#include "trace/ending.h"

void print_ending(const struct scene *scene, const struct ending *ending,
		  struct kernel_lines *lines);
/* The task and its innermost functions, for the caller to free; or NULL. */
char *ending_in_short(const struct scene *scene, const struct ending *ending);

#endif /* PERFBUF_VIEW_ENDING_H */
