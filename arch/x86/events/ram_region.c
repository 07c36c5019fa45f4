// SPDX-License-Identifier: GPL-2.0
/*
 * x86 support for perf buffers in RAM that survives a reset.
 */
#define pr_fmt(fmt) "perfbuf: " fmt

#include <linux/efi.h>
#include <linux/perf_mem_arch.h>
#include <linux/sizes.h>

#include <asm/e820/api.h>
#include <asm/sections.h>
#include <asm/special_insns.h>

/*
 * Nothing that the boot loader ran from is needed any more. Its data may be, but
 * not an allocation that spans the region: that is the EFI stub keeping it clear.
 */
static bool __init efi_keeps_some(efi_memory_desc_t *md, phys_addr_t start, phys_addr_t end)
{
	phys_addr_t md_end = md->phys_addr + (md->num_pages << EFI_PAGE_SHIFT);

	if (end <= md->phys_addr || start >= md_end)
		return false;

	if (md->type == EFI_LOADER_DATA)
		return start < md->phys_addr || end > md_end;

	return md->type != EFI_CONVENTIONAL_MEMORY && md->type != EFI_LOADER_CODE;
}

/* Memory that counts as RAM, is in use, and is not reserved until later. */
static bool __init is_in_use(phys_addr_t start, phys_addr_t end)
{
	efi_memory_desc_t *md;

	if (start < SZ_1M || (start < __pa_symbol(_end) && end > __pa_symbol(_text)))
		return true;

	if (!efi_enabled(EFI_MEMMAP))
		return false;

	for_each_efi_memory_desc(md) {
		if (efi_keeps_some(md, start, end))
			return true;
	}
	return false;
}

/* The logs need the range in the direct mapping and in crash dumps. */
static void __init undo_memmap(phys_addr_t start, phys_addr_t size)
{
	if (!e820__range_update(start, size, E820_TYPE_RESERVED, E820_TYPE_RAM))
		return;

	e820__update_table(e820_table);
	pr_warn("remove the memmap= for perfbuf.mem=: it is not needed, and can break kdump\n");
}

bool __init arch_perf_mem_claim(phys_addr_t start, phys_addr_t size)
{
	u32 i;

	if (is_in_use(start, start + size))
		return false;

	for (i = 0; i < e820_table_firmware->nr_entries; i++) {
		const struct e820_entry *entry = &e820_table_firmware->entries[i];

		if (entry->type == E820_TYPE_RAM && start >= entry->addr &&
		    start + size <= entry->addr + entry->size) {
			undo_memmap(start, size);
			return true;
		}
	}
	return false;
}

/* CLWB reaches the line in any CPU's cache, also in one that has halted, and may leave it there. */
void arch_perf_mem_flush(void *start, size_t size)
{
	unsigned int line = boot_cpu_data.x86_clflush_size;

	mb(); /* CLWB is not ordered against loads */
	for (void *at = PTR_ALIGN_DOWN(start, line); at < start + size; at += line)
		clwb(at);
	wmb(); /* nor against stores to other lines */
}
