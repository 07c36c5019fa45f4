/* SPDX-License-Identifier: GPL-2.0 */
/* perfbuf start events */
#ifndef PERFBUF_CMD_START_EVENTS_H
#define PERFBUF_CMD_START_EVENTS_H

#include "cmd/cmd.h"

#define EVENTS_DEFAULT_SIZE	"256K"

/*
 * Replace that log. @size is as the kernel takes it, or NULL to keep it. Each of @events may
 * be a list.
 */
void __noreturn configure_events(const char *size, char **events, size_t nr);

#endif /* PERFBUF_CMD_START_EVENTS_H */
