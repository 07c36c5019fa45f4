/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of this folder share. */
#ifndef _PERFBUF_FAULTS_H
#define _PERFBUF_FAULTS_H

#include <linux/perf_fault.h>
#include <uapi/linux/perf_buffer_fault.h>

/* Whose stack a note has. With none of these, it has none. */
struct perf_fault_place {
	struct pt_regs		*regs;
	struct task_struct	*task;		/* that does not run */
	unsigned long		caller;		/* the current stack, from this return address on */
};

/* notes.c */
int perf_fault_log_init(void);
bool perf_fault_log_is_on(void);
void perf_fault_start_heartbeat(void);
void perf_fault_set_task(struct perf_fault *fault, struct task_struct *task);
void perf_fault_note(const struct perf_fault *fault, u32 flags,
		     const struct perf_fault_place *place);

/* triggers.c */
bool perf_fault_freezes(enum perf_fault_kind kind);

#endif /* _PERFBUF_FAULTS_H */
