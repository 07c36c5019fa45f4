// SPDX-License-Identifier: GPL-2.0
/*
 * x86 support for perf buffers in RAM that survives a reset.
 */
#include <linux/cacheflush.h>
#include <linux/perf_crash.h>
#include <linux/sizes.h>

#include <asm/e820/api.h>

/*
 * Only memmap= keeps KASLR from putting the kernel on top of the logs. It also
 * takes the range out of the direct mapping and of crash dumps, so undo it.
 */
bool __init arch_perf_mem_claim(phys_addr_t start, phys_addr_t size)
{
	u32 i;

	for (i = 0; start >= SZ_1M && i < e820_table_firmware->nr_entries; i++) {
		const struct e820_entry *entry = &e820_table_firmware->entries[i];

		if (entry->type == E820_TYPE_RAM && start >= entry->addr &&
		    start + size <= entry->addr + entry->size) {
			e820__range_update(start, size, E820_TYPE_RESERVED, E820_TYPE_RAM);
			e820__update_table(e820_table);
			return true;
		}
	}
	return false;
}

/* CLFLUSH reaches the line in any CPU's cache, also in one that has halted. */
void arch_perf_mem_flush(void *start, size_t size)
{
	size_t len;

	for (; size; start += len, size -= len) {
		len = min_t(size_t, size, SZ_1G);
		clflush_cache_range(start, len);
	}
}
