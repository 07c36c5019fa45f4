/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Telling perf's logs that something has gone wrong. Call these before printing anything.
 * They work in any context, NMI included, but not in noinstr code.
 * See Documentation/admin-guide/perfbuf/blackbox.rst.
 */
#ifndef _LINUX_PERF_FAULT_H
#define _LINUX_PERF_FAULT_H

#include <linux/perf_event.h>
#include <linux/stdarg.h>

struct pt_regs;
struct task_struct;

#ifdef CONFIG_PERF_FAULTS
__printf(3, 4) void perf_fault(enum perf_fault_kind kind, struct pt_regs *regs,
			       const char *fmt, ...);
__printf(2, 0) void perf_fault_va(enum perf_fault_kind kind, const char *fmt, va_list args);
__printf(3, 4) void perf_fault_of_task(enum perf_fault_kind kind, struct task_struct *task,
				       const char *fmt, ...);
void perf_fault_of_cpu(enum perf_fault_kind kind, int cpu, struct pt_regs *regs);
void perf_fault_hardware(void);
void perf_faults_request_room(void);
#else
static inline __printf(3, 4) void perf_fault(enum perf_fault_kind kind, struct pt_regs *regs,
					     const char *fmt, ...) { }
static inline __printf(2, 0) void perf_fault_va(enum perf_fault_kind kind, const char *fmt,
						va_list args) { }
static inline __printf(3, 4) void perf_fault_of_task(enum perf_fault_kind kind,
						     struct task_struct *task,
						     const char *fmt, ...) { }
static inline void perf_fault_of_cpu(enum perf_fault_kind kind, int cpu, struct pt_regs *regs) { }
static inline void perf_fault_hardware(void) { }
static inline void perf_faults_request_room(void) { }
#endif

/* For an architecture that can reach a CPU whose interrupts are off */
#ifdef CONFIG_PERF_FAULTS_NMI
void arch_perf_fault_send_nmi(int cpu);
#else
static inline void arch_perf_fault_send_nmi(int cpu) { }
#endif
/* Its NMI handler calls this, which returns whether such an NMI had been sent. */
bool perf_fault_nmi(struct pt_regs *regs);

#endif /* _LINUX_PERF_FAULT_H */
