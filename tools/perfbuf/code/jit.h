/* SPDX-License-Identifier: GPL-2.0 */
/* The names that a runtime gives its generated code, in /tmp/perf-PID.map. */
#ifndef PERFBUF_CODE_JIT_H
#define PERFBUF_CODE_JIT_H

#include <perfbuf_process.h>

#include "code/symbols.h"

/* Add them to the empty @symbols, sorted. @symfs may be NULL. */
void jit_read(struct symbols *symbols, const struct perfbuf_process *process, const char *symfs);

#endif /* PERFBUF_CODE_JIT_H */
