/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERFBUF_SOURCE_PID_NS_H
#define PERFBUF_SOURCE_PID_NS_H

#include "util/util.h"

/* How to find a log's tasks in /proc */
struct pid_view {
	int fd;		/* of the log's namespace; -1 if that is our own */
};

bool pid_view_open(struct pid_view *view, const struct perf_desc_pid_ns *ns);
__s32 pid_view_find(const struct pid_view *view, __s32 id);

#endif /* PERFBUF_SOURCE_PID_NS_H */
