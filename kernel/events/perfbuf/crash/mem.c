// SPDX-License-Identifier: GPL-2.0
/*
 * Held buffers in RAM that survives a reset: perfbuf.mem=.
 *
 * The buffers live there all the time, so nothing has to be saved when the
 * machine dies, which it may do with no warning.
 */
#define pr_fmt(fmt) "perfbuf: " fmt

#include <linux/crash_dump.h>
#include <linux/genalloc.h>
#include <linux/memblock.h>
#include <linux/mm.h>
#include <linux/perf_crash.h>
#include <linux/perf_mem_option.h>
#include <linux/random.h>

#include "../flush.h"
#include "../mem_layout.h"
#include "../object.h"
#include "../roster.h"
#include "keep.h"
#include "last_boot.h"
#include "mem.h"

static char mem_option[48] __initdata;
static phys_addr_t mem_start __ro_after_init, mem_size __ro_after_init;
static struct perf_mem_header *mem_header __ro_after_init;
static size_t mem_front __ro_after_init;	/* the header and the roster */
static struct gen_pool *mem_pool __ro_after_init;

/* For the header and the slots. */
static DEFINE_SPINLOCK(mem_lock);

static_assert(sizeof(struct perf_mem_slot) <= PERF_MEM_MARKS_OFFSET);
static_assert(offsetof(struct perf_mem_slot, desc) == 64);

static u32 page_index_of(const void *page)
{
	return (page - (void *)mem_header) >> PAGE_SHIFT;
}

static void count_slots(int change)
{
	mem_header->nr_slots += change;
	arch_perf_mem_flush(mem_header, sizeof(*mem_header));
}

static noinline void seal_slot(struct perf_mem_slot *slot)
{
	slot->crc = perf_mem_slot_crc(slot);
	arch_perf_mem_flush(slot, sizeof(*slot));
}

/* The slot comes with the control page, and is in front of it. */
static struct perf_mem_slot *slot_of(struct perf_held *held)
{
	return (void *)held->rb->user_page - PAGE_SIZE;
}

/* From the top down, where such runs leave no room between them. */
static void *take_aligned(size_t size)
{
	struct genpool_data_fixed at;
	unsigned long start = 0;

	for (phys_addr_t end = ALIGN_DOWN(mem_start + mem_size, size);
	     !start && end >= mem_start + mem_front + size; end -= size) {
		at.offset = end - size - mem_start - mem_front;
		start = gen_pool_alloc_algo(mem_pool, size, gen_pool_fixed_alloc, &at);
	}
	return (void *)start;
}

static void *take(size_t size, bool aligned)
{
	return aligned ? take_aligned(size) : (void *)gen_pool_alloc(mem_pool, size);
}

static int mem_alloc(struct perf_held *held, enum perf_part part, void **pages, unsigned int nr)
{
	bool with_slot = part == PERF_PART_CONTROL;
	bool aligned = part == PERF_PART_AUX && held->aux_contiguous;
	size_t size = (size_t)(with_slot + nr) << PAGE_SHIFT;
	struct perf_mem_slot *slot;
	unsigned int i;
	void *start;

	start = take(size, aligned);
	if (!start) {
		perf_buffer_wait_freed();
		start = take(size, aligned);
	}
	if (!start)
		return -ENOSPC;

	slot = with_slot ? start : slot_of(held);
	for (i = 0; i < nr; i++)
		pages[i] = start + ((size_t)(with_slot + i) << PAGE_SHIFT);

	spin_lock(&mem_lock);
	switch (part) {
	case PERF_PART_CONTROL:
		memcpy(slot->cookie, mem_header->cookie, sizeof(slot->cookie));
		slot->control = page_index_of(pages[0]);
		held->flush.marks = start + PERF_MEM_MARKS_OFFSET;
		break;
	case PERF_PART_DATA:
		slot->data = page_index_of(pages[0]);
		slot->nr_data = nr;
		break;
	case PERF_PART_AUX:
		slot->aux = page_index_of(pages[0]);
		slot->nr_aux = nr;
		break;
	case PERF_PART_DESC:
		slot->desc[slot->nr_desc++] = page_index_of(pages[0]);
		break;
	}
	seal_slot(slot);
	spin_unlock(&mem_lock);
	return 0;
}

/* The buffer has no name by now, so the slot is not in use. */
static void mem_free(struct perf_held *held, enum perf_part part, void **pages, unsigned int nr)
{
	bool with_slot = part == PERF_PART_CONTROL;
	size_t size = (size_t)(with_slot + nr) << PAGE_SHIFT;
	void *start = pages[0] - with_slot * PAGE_SIZE;

	if (part == PERF_PART_AUX)
		slot_of(held)->nr_aux = 0;

	memset(start, 0, size);
	arch_perf_mem_flush(start, size);
	gen_pool_free(mem_pool, (unsigned long)start, size);
}

static void mem_set_name(struct perf_held *held, const char *path)
{
	struct perf_mem_slot *slot = slot_of(held);

	/* Each write invalidates the slot for a moment. */
	if (path && slot->magic && !strcmp(slot->path, path))
		return;

	spin_lock(&mem_lock);
	count_slots(!!path - !!slot->magic);
	strscpy_pad(slot->path, path ?: "");
	slot->magic = path ? PERF_MEM_SLOT_MAGIC : 0;
	seal_slot(slot);
	spin_unlock(&mem_lock);

	arch_perf_mem_flush(held->rb->user_page, PAGE_SIZE);
}

static void mem_set_caps(struct perf_held *held, kernel_cap_t caps)
{
	struct perf_mem_slot *slot = slot_of(held);

	spin_lock(&mem_lock);
	if (slot->caps != caps.val) {
		slot->caps = caps.val;
		seal_slot(slot);
	}
	spin_unlock(&mem_lock);
}

static const struct perf_page_source mem_source = {
	.alloc		= mem_alloc,
	.free		= mem_free,
	.set_name	= mem_set_name,
	.set_caps	= mem_set_caps,
};

/* The pages that are free, or about to be. May sleep. */
unsigned long perf_mem_room(void)
{
	if (!perf_surviving_source)
		return 0;

	perf_buffer_wait_freed();
	return gen_pool_avail(mem_pool) >> PAGE_SHIFT;
}

/* For kexec, which is not to load the next kernel on top of the logs. */
bool perf_mem_overlaps(phys_addr_t start, phys_addr_t last)
{
	return mem_size && start < mem_start + mem_size && last >= mem_start;
}

static int __init perf_mem_setup(char *text)
{
	strscpy(mem_option, text && strcasecmp(text, "off") && strcmp(text, "0") ? text : "");
	return 0;
}
early_param("perfbuf.mem", perf_mem_setup);

static void __init refuse(const char *reason)
{
	pr_warn("perfbuf.mem=%s ignored: %s\n", mem_option, reason);
	mem_option[0] = '\0';
	mem_size = 0;
}

static bool __init region_is_usable(void)
{
	if (!PAGE_ALIGNED(mem_start) || !PAGE_ALIGNED(mem_size))
		refuse("not aligned to pages");
	else if (mem_size < 16 * PAGE_SIZE || mem_start + mem_size < mem_start)
		refuse("bad size");

	return mem_size;
}

/* For SIZE@ADDRESS */
void __init perf_mem_reserve(void)
{
	u64 start, size;

	/* A crash kernel leaves the logs for the boot after it. */
	if (!strchr(mem_option, '@') || is_kdump_kernel())
		return;

	if (!perf_mem_parse(mem_option, &start, &size))
		return refuse("not SIZE@ADDRESS");

	mem_start = start;
	mem_size = size;
	if (!region_is_usable())
		return;

	if (memblock_is_region_reserved(mem_start, mem_size))
		refuse("the boot loader has put the kernel or the initrd there");
	else if (!arch_perf_mem_claim(mem_start, mem_size))
		refuse("not RAM that is free");
	else if (memblock_reserve(mem_start, mem_size))
		refuse("cannot reserve it");
}

/* Before the first machine check is logged. */
void __init perf_mem_init(void)
{
	if (!mem_option[0] || is_kdump_kernel())
		return;

	if (!mem_size && !reserve_mem_find_by_name(mem_option, &mem_start, &mem_size))
		return refuse(isdigit(mem_option[0]) ? "not SIZE@ADDRESS" :
			      "no reserve_mem= region has that name");

	if (!region_is_usable())
		return;

	if (!memblock_is_region_memory(mem_start, mem_size))
		return refuse("not in the RAM that the kernel uses");

	mem_header = phys_to_virt(mem_start);
	mem_front = perf_roster_size(mem_size);
	mem_pool = gen_pool_create(PAGE_SHIFT, NUMA_NO_NODE);
	if (!mem_pool || gen_pool_add(mem_pool, (unsigned long)mem_header + mem_front,
				      mem_size - mem_front, NUMA_NO_NODE))
		return refuse("out of memory");

	perf_last_boot_rescue(mem_header, mem_start, mem_size);

	memset(mem_header, 0, mem_size);
	*mem_header = (struct perf_mem_header){
		.magic		= PERF_MEM_MAGIC,
		.version	= PERF_MEM_VERSION,
		.start		= mem_start,
		.size		= mem_size,
		.page_size	= PAGE_SIZE,
	};
	perf_roster_init(mem_header);
	get_random_bytes(mem_header->cookie, sizeof(mem_header->cookie));
	mem_header->crc = perf_mem_header_crc(mem_header);
	perf_flush_init(mem_header, mem_size);

	perf_surviving_source = &mem_source;
	perf_last_boot_keep(mem_size / 4 >> PAGE_SHIFT);
}
