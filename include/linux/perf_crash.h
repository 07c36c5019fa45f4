/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What lets held perf buffers be read after a crash.
 */
#ifndef _LINUX_PERF_CRASH_H
#define _LINUX_PERF_CRASH_H

#include <linux/types.h>

struct perf_buffer;

/* What matters most after a reset comes first. */
enum perf_mem_rank { PERF_MEM_CRITICAL, PERF_MEM_ADDRESSES, PERF_MEM_CORRECTED, PERF_MEM_TRACE };

/**
 * struct perf_mem_request - one kind of ring asks for RAM that survives a reset
 * @name: What the rings hold, in the plural, for the kernel's log.
 * @rank: A kind is left out only if the graver ones leave no room for it.
 * @size: The bytes that each CPU's ring wants: a power of two.
 * @min_size: The least that is of use: a power of two, and a page or more.
 * @nr_pages: The pages that the buffers of all CPUs take at a given size.
 */
struct perf_mem_request {
	const char		*name;
	enum perf_mem_rank	rank;
	unsigned long		size;
	unsigned long		min_size;
	unsigned long		(*nr_pages)(unsigned long size);

	/* private: */
	struct list_head	entry;
	bool			pending;
	unsigned long		least;
	unsigned long		share;
};

/* The pages that a buffer takes there beside its rings: slot, control page and descriptor. */
#define PERF_MEM_BUFFER_PAGES	3

#ifdef CONFIG_PERF_EVENTS_INTEL_PT_RECORDER
/*
 * End this CPU's trace here, before the report of the crash overwrites it.
 * Unless @fatal, the kernel may go on. Any context; takes no lock.
 */
void arch_perf_crash_stop(bool fatal);
#else
static inline void arch_perf_crash_stop(bool fatal) { }
#endif

#ifdef CONFIG_PERF_BUFFER_TABLE
void perf_buffer_save_vmcoreinfo(void);
#else
static inline void perf_buffer_save_vmcoreinfo(void) { }
#endif

#ifdef CONFIG_PERF_BUFFER_MEM
void perf_mem_reserve(void);
void perf_mem_init(void);
bool perf_mem_overlaps(phys_addr_t start, phys_addr_t last);
void perf_mem_request(struct perf_mem_request *request);
unsigned long perf_mem_grant(struct perf_mem_request *request);
bool arch_perf_mem_claim(phys_addr_t start, phys_addr_t size);
void arch_perf_mem_flush(void *start, size_t size);
#else
static inline void perf_mem_reserve(void) { }
static inline void perf_mem_init(void) { }
static inline bool perf_mem_overlaps(phys_addr_t start, phys_addr_t last) { return false; }
static inline void perf_mem_request(struct perf_mem_request *request) { }
static inline unsigned long perf_mem_grant(struct perf_mem_request *request) { return 0; }
#endif

#if defined(CONFIG_PERF_BUFFER_MEM) && defined(CONFIG_MODULES)
void perf_buffer_follow_modules(struct perf_buffer *rb);
#else
static inline void perf_buffer_follow_modules(struct perf_buffer *rb) { }
#endif

#endif /* _LINUX_PERF_CRASH_H */
