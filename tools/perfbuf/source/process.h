/* SPDX-License-Identifier: GPL-2.0 */
/* A core or a process as a SOURCE. */
#ifndef PERFBUF_SOURCE_PROCESS_H
#define PERFBUF_SOURCE_PROCESS_H

#include <perfbuf_process.h>

#include "util/util.h"

/*
 * @log becomes NULL if @path is neither. Otherwise it has a buffer, or word of one that is
 * missing; or, after a warning and only @for_stacks, it is a core with no more than its threads.
 * @fd, unless it is -1, has the contents of @path. A failure has been reported.
 */
bool process_open(const char *path, int fd, __s32 tid, bool for_stacks, struct perfbuf_log **log);

#endif /* PERFBUF_SOURCE_PROCESS_H */
