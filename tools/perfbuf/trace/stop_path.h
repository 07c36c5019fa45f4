/* SPDX-License-Identifier: GPL-2.0 */
/* The last branches of a kernel's trace are those that stop it. Find where they begin. */
#ifndef PERFBUF_TRACE_STOP_PATH_H
#define PERFBUF_TRACE_STOP_PATH_H

#include "trace/ending.h"

/*
 * How many branches of @ending's trace lead up to what stopped it, or 0 if it does not end
 * in the kernel's own code for that. With @at_fault, the last of them is the fault itself.
 */
__u64 branches_before_stop(const struct ending *ending, bool *at_fault);
/* Whether @place is in the kernel's code that reports a fault to the logs */
bool reports_fault(const struct place *place);

#endif /* PERFBUF_TRACE_STOP_PATH_H */
