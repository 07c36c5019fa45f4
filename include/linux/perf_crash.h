/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What lets held perf buffers be read after a crash.
 */
#ifndef _LINUX_PERF_CRASH_H
#define _LINUX_PERF_CRASH_H

#include <linux/types.h>

struct perf_buffer;

#ifdef CONFIG_PERF_EVENTS_INTEL_PT_RECORDER
/*
 * End this CPU's trace here if its buffer is frozen, or if the kernel is @dying,
 * before the report of the fault overwrites it. Any context; takes no lock.
 */
void arch_perf_stop_trace(bool dying);
#else
static inline void arch_perf_stop_trace(bool dying) { }
#endif

#ifdef CONFIG_PERF_BUFFER_TABLE
void perf_buffer_save_vmcoreinfo(void);
#else
static inline void perf_buffer_save_vmcoreinfo(void) { }
#endif

#ifdef CONFIG_PERF_BUFFER_MEM
void perf_mem_init(void);
bool perf_mem_overlaps(phys_addr_t start, phys_addr_t last);
#else
static inline void perf_mem_init(void) { }
static inline bool perf_mem_overlaps(phys_addr_t start, phys_addr_t last) { return false; }
#endif

enum perf_module_follower { PERF_MODULES_OF_TRACE, PERF_MODULES_OF_EVENTS, PERF_MODULE_FOLLOWERS };

#if defined(CONFIG_PERF_BUFFER_MEM) && defined(CONFIG_MODULES)
void perf_buffer_follow_modules(enum perf_module_follower who, struct perf_buffer *rb);
#else
static inline void perf_buffer_follow_modules(enum perf_module_follower who,
					      struct perf_buffer *rb) { }
#endif

#endif /* _LINUX_PERF_CRASH_H */
