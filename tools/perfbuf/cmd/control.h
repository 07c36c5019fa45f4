/* SPDX-License-Identifier: GPL-2.0 */
/* Stopping and starting the buffers of a log or of a process. */
#ifndef PERFBUF_CMD_CONTROL_H
#define PERFBUF_CMD_CONTROL_H

#include "cmd/cmd.h"

/* Give @request to each buffer of the log @name. Returns whether all took it. */
bool control_log(const char *name, unsigned long request);
/* Start those buffers of a live @log that are frozen, and that nobody has stopped. */
bool rearm_log(const struct perfbuf_log *log);
/* Free the buffers of all threads. Returns how many there were, or -errno. */
int end_process_buffers(__s32 pid);

#endif /* PERFBUF_CMD_CONTROL_H */
