/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A stack and a trace both tell the callers. The stack goes back further, and knows which calls
 * have been left by a jump. The trace cannot be smashed, and needs no tables.
 */
#ifndef PERFBUF_STORY_CALLERS_H
#define PERFBUF_STORY_CALLERS_H

#include "code/unwind.h"
#include "trace/ending.h"

/*
 * @ending is of the time when the frame @origin was the innermost. Add the callers that only
 * the trace has to @stack, and take those that the stack contradicts from @ending.
 */
void callers_reconcile(struct stack *stack, size_t origin, struct ending *ending);

#endif /* PERFBUF_STORY_CALLERS_H */
