/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERFBUF_INTEL_PT_H
#define PERFBUF_INTEL_PT_H

#include "save.h"
#include "text.h"

/* Which context-switch records a file has; the values are perf's. */
enum pt_switches { PT_NO_SWITCHES = 0, PT_TASK_SWITCHES = 2, PT_CPU_SWITCHES = 3 };

/* The first PSB from *@offset on. Its @time is 0 if it has none. */
bool pt_find_psb(struct perfbuf_aux *aux, __u64 *offset, __u64 *time);
void pt_write_info(const struct perfbuf_buffer *buffer, enum pt_switches switches);
__u64 pt_redate(const struct perf_desc_clock *clock, __u64 time);
bool pt_is_timed(const struct perfbuf_log *log, const struct perfbuf_buffer *buffer);

/* pt_tail.c */
__u64 pt_tail_start(struct perfbuf_aux *aux, __u64 from, __u64 to, __u64 packets);
__u64 pt_whole_end(struct perfbuf_aux *aux, __u64 from, __u64 to);
__u64 pt_confirm_end(struct perfbuf_aux *aux, struct text *text);

#endif /* PERFBUF_INTEL_PT_H */
