/* SPDX-License-Identifier: GPL-2.0 */
/* The stack of a thread, with the functions that were inlined. */
#ifndef PERFBUF_VIEW_STACK_H
#define PERFBUF_VIEW_STACK_H

#include "story/thread.h"

/* In JSON, as keys of the thread's object */
void print_thread_stack(const struct process_code *code, const struct thread_story *story);

#endif /* PERFBUF_VIEW_STACK_H */
