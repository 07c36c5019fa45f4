/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERFBUF_CMD_PROCESS_H
#define PERFBUF_CMD_PROCESS_H

#include <perfbuf_process.h>

#include "main.h"

#define TID_HELP	"  --tid TID           only this thread of a core or of a process\n"

void choose_thread(const char *tid);
/*
 * NULL if @path is something else. The log has a buffer, or word of one that is missing.
 * @fd, unless it is -1, has the contents of @path.
 */
struct perfbuf_log *open_process(const char *path, int fd);

void print_missing(const struct perf_note_missing *missing);
void print_untraced(const struct perfbuf_process *process);
/* The same on standard error, in a line for each reason */
void warn_of_missing(const struct perfbuf_process *process);

#endif /* PERFBUF_CMD_PROCESS_H */
