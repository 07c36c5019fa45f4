// SPDX-License-Identifier: GPL-2.0
/*
 * arm64 support for perf buffers in RAM that survives a reset.
 */
#include <linux/cacheflush.h>
#include <linux/memblock.h>
#include <linux/perf_mem_arch.h>

/* What the firmware keeps for itself is in a region of its own, which is not mapped. */
bool __init arch_perf_mem_claim(phys_addr_t start, phys_addr_t size)
{
	return memblock_is_region_memory(start, size) && memblock_is_map_memory(start);
}

void arch_perf_mem_flush(void *start, size_t size)
{
	smp_mb(); /* another CPU's stores, which a load has told of, are cleaned too */
	dcache_clean_poc((unsigned long)start, (unsigned long)start + size);
}
