/* SPDX-License-Identifier: GPL-2.0 */
/* Giving events, with their buffers, to this process or to another. These die if they fail. */
#ifndef PERFBUF_CMD_RUN_ATTACH_H
#define PERFBUF_CMD_RUN_ATTACH_H

#include "cmd/run_event.h"

struct run_events {
	struct run_event *list;
	size_t nr;
	__u64 size;			/* of each ring */
	bool pinned;
};

/* They start at the next exec. */
void attach_to_self(const struct run_events *events);
/* To all of its threads, or to none */
void attach_to_process(const struct run_events *events, __s32 pid);

#endif /* PERFBUF_CMD_RUN_ATTACH_H */
