/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERFBUF_CONTROL_H
#define PERFBUF_CONTROL_H

#include "main.h"

/* Issue PERF_BUFFER_IOC_STOP or _START on every buffer of a log. Returns the exit status. */
int control_log(const char *name, unsigned long request);

#endif /* PERFBUF_CONTROL_H */
