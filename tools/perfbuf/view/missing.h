/* SPDX-License-Identifier: GPL-2.0 */
/* The words for the buffers that a process lacks. */
#ifndef PERFBUF_VIEW_MISSING_H
#define PERFBUF_VIEW_MISSING_H

#include <perfbuf_process.h>

void print_missing(const struct perf_note_missing *missing);
void print_untraced(const struct perfbuf_process *process);
/* The same on standard error, in a line for each reason */
void warn_of_missing(const struct perfbuf_process *process);

#endif /* PERFBUF_VIEW_MISSING_H */
