/* SPDX-License-Identifier: GPL-2.0 */
/* The running processes whose threads have buffers. */
#ifndef PERFBUF_VIEW_TRACED_H
#define PERFBUF_VIEW_TRACED_H

#include "util/util.h"

/* Those that the caller may ptrace. Returns whether there are any. */
bool print_traced_processes(void);

#endif /* PERFBUF_VIEW_TRACED_H */
