/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Asking for a share of the RAM that survives a reset.
 */
#ifndef _LINUX_PERF_MEM_H
#define _LINUX_PERF_MEM_H

#include <linux/types.h>

/* What matters most after a reset comes last. */
enum perf_mem_rank {
	PERF_MEM_OTHER,
	PERF_MEM_TRACE,
	PERF_MEM_CORRECTED,
	PERF_MEM_ADDRESSES,
	PERF_MEM_CRITICAL,
};

/**
 * struct perf_mem_request - one kind of ring asks for RAM that survives a reset
 * @name: What the rings hold, in the plural, for the kernel's log.
 * @rank: A kind is left out only if the graver ones leave no room for it.
 * @size: The bytes that each CPU's ring wants: a power of two.
 * @min_size: The least that is of use: a power of two, and a page or more.
 * @shared: There is one ring, and not one for each CPU.
 * @nr_buffers: How many buffers there are.
 * @more_pages: What each takes beside its ring and PERF_MEM_BUFFER_PAGES.
 * @nr_pages: Optional, in place of those two: the pages that all take at a given size.
 */
struct perf_mem_request {
	const char		*name;
	enum perf_mem_rank	rank;
	unsigned long		size;
	unsigned long		min_size;
	bool			shared;
	unsigned int		nr_buffers;
	unsigned int		more_pages;
	unsigned long		(*nr_pages)(unsigned long size);

	/* private: */
	struct list_head	entry;
	bool			pending;
	unsigned long		least;
	unsigned long		share;
};

/* The pages that a buffer takes there beside its rings: slot, control page and descriptor. */
#define PERF_MEM_BUFFER_PAGES	3

#ifdef CONFIG_PERF_BUFFER_MEM
void perf_mem_request(struct perf_mem_request *request);
void perf_mem_withdraw(struct perf_mem_request *request);
unsigned long perf_mem_grant(struct perf_mem_request *request);
#else
static inline void perf_mem_request(struct perf_mem_request *request) { }
static inline void perf_mem_withdraw(struct perf_mem_request *request) { }
static inline unsigned long perf_mem_grant(struct perf_mem_request *request) { return 0; }
#endif

#endif /* _LINUX_PERF_MEM_H */
