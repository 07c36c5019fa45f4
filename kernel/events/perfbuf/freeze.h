/* SPDX-License-Identifier: GPL-2.0 */
/* Freezing buffers at a fault, and rearming them. */
#ifndef _PERFBUF_FREEZE_H
#define _PERFBUF_FREEZE_H

#include <linux/perf_event.h>

/* What perf_freeze() has frozen */
#define PERF_FROZE_ANY		BIT(0)
#define PERF_FROZE_AUX		BIT(1)
#define PERF_FROZE_PRIVILEGED	BIT(2)	/* a buffer that no ordinary user could have made */

unsigned int perf_freeze(const struct perf_fault *fault, bool fatal);
void perf_freeze_explain(const struct perf_fault *fault);
void perf_freeze_announce(void);
void perf_buffer_rearm(struct perf_buffer *rb);

#endif /* _PERFBUF_FREEZE_H */
