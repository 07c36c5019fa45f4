/* SPDX-License-Identifier: GPL-2.0 */
/* Why a machine died, or why its logs froze. */
#ifndef PERFBUF_VIEW_VERDICT_H
#define PERFBUF_VIEW_VERDICT_H

#include "code/lines.h"
#include "story/story.h"

void print_verdict(const struct story *story, struct kernel_lines *lines);
/* A line for each boot and each incident in @archive that has a log of faults */
bool print_verdicts(const struct logs *archive);

#endif /* PERFBUF_VIEW_VERDICT_H */
