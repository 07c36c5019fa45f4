/* SPDX-License-Identifier: GPL-2.0 */
/* A process and its threads: how it died, and where each of them is. */
#ifndef PERFBUF_VIEW_PROCESS_H
#define PERFBUF_VIEW_PROCESS_H

#include "story/thread.h"

void print_process(const struct perfbuf_process *process);
/* In JSON only, since they have had a warning */
void print_doubtful_binaries(const struct process_code *code);
/* Its heading, the cause, its stack, and the buffers that it lacks */
void print_thread(struct process_code *code, const struct thread_story *story);

#endif /* PERFBUF_VIEW_PROCESS_H */
