/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All that perf buffers in RAM that survives a reset need of an architecture. One that
 * selects HAVE_PERF_BUFFER_MEM calls the first function, and defines the other two.
 */
#ifndef _LINUX_PERF_MEM_ARCH_H
#define _LINUX_PERF_MEM_ARCH_H

#include <linux/types.h>

#ifdef CONFIG_PERF_BUFFER_MEM
/* Once memblock knows what the boot loader has left in memory, and before it hands out any */
void perf_mem_reserve(void);

/* Whether a range that memblock has not reserved is RAM, mapped as usual, and free */
bool arch_perf_mem_claim(phys_addr_t start, phys_addr_t size);

/*
 * Write these bytes back to memory, from the cache of whichever CPU has them. Earlier
 * loads and stores come before that, and later stores after it. Any context.
 */
void arch_perf_mem_flush(void *start, size_t size);
#else
static inline void perf_mem_reserve(void) { }
static inline void arch_perf_mem_flush(void *start, size_t size) { }
#endif

#endif /* _LINUX_PERF_MEM_ARCH_H */
