// SPDX-License-Identifier: GPL-2.0
/*
 * The buffers of the previous boot, /sys/fs/perf/last-boot.
 *
 * They are copied out of the surviving RAM before it is used again. Nothing in
 * it is trusted: firmware may have cleared or used it, or it may have moved.
 * The kernel checks only where a buffer's pages are. Their contents are for the
 * reader to doubt.
 *
 * A buffer that the roster lists and that is not there gets a stand-in: an image
 * with no records, which says what was lost.
 */
#define pr_fmt(fmt) "perfbuf: " fmt

#include <linux/security.h>
#include <linux/slab.h>
#include <linux/uuid.h>

#include "../access.h"
#include "../account.h"
#include "../aux_ring.h"
#include "../desc.h"
#include "../fs/perffs.h"
#include "../mem_layout.h"
#include "../object.h"
#include "../roster.h"
#include "last_boot.h"

/* Each directory takes memory that the region does not. */
#define MAX_DEPTH	16

struct region {
	const void	*base;
	unsigned long	nr_pages;
	unsigned long	budget;		/* slots could overlap, to use up memory */
	unsigned long	*rescued;	/* a bit for the page of each such slot; or NULL */
	u8		boot_id[16];
	u8		spare_id[16];	/* for a boot that died before it had one */
	u64		next_id;	/* of stand-ins: down from the top, unlike any event's */
};

__initdata LIST_HEAD(perf_last_boot_buffers);

static void copy_free(struct perf_held *held, enum perf_part part, void **pages, unsigned int nr)
{
	while (nr--)
		free_page((unsigned long)pages[nr]);
}

static int copy_alloc(struct perf_held *held, enum perf_part part, void **pages, unsigned int nr)
{
	unsigned int i;

	for (i = 0; i < nr; i++) {
		pages[i] = (void *)get_zeroed_page(held->account.gfp);
		if (!pages[i]) {
			copy_free(held, part, pages, i);
			return -ENOMEM;
		}
	}
	return 0;
}

static const struct perf_page_source copy_source = {
	.alloc	= copy_alloc,
	.free	= copy_free,
};

static void last_boot_unlinked(struct perf_buffer *rb)
{
	/* It has no writer to end. The last reader frees it. */
}

static int last_boot_set_stopped(struct perf_buffer *rb, bool stop)
{
	return -ESHUTDOWN;
}

static const struct perf_buffer_ops last_boot_ops = {
	.set_stopped	= last_boot_set_stopped,
	.unlinked	= last_boot_unlinked,
};

static const void * __init page_at(struct region *region, unsigned long page)
{
	return region->base + (page << PAGE_SHIFT);
}

static void __init copy_pages(void **to, struct region *region, unsigned long first, u32 nr)
{
	while (nr--)
		memcpy(*to++, page_at(region, first++), PAGE_SIZE);
}

static bool __init claim(struct region *region, u32 first, u32 nr)
{
	if (!first || first >= region->nr_pages || nr > region->nr_pages - first ||
	    nr > region->budget)
		return false;

	region->budget -= nr;
	return true;
}

static bool __init path_is_sound(const char *path, size_t size)
{
	unsigned int depth = 0;

	if (path[0] != '/' || !memchr(path, 0, size))
		return false;

	for (; *path; path++)
		depth += *path == '/';
	return depth <= MAX_DEPTH;
}

static bool __init slot_is_sound(struct region *region, const struct perf_mem_slot *slot)
{
	unsigned int i;

	if (slot->crc != perf_mem_slot_crc(slot) || !path_is_sound(slot->path, sizeof(slot->path)))
		return false;

	if (!claim(region, slot->control, 1) || perf_buffer_check_pages(slot->nr_data) ||
	    !claim(region, slot->data, slot->nr_data))
		return false;

	if (slot->nr_aux &&
	    (perf_buffer_check_pages(slot->nr_aux) || !claim(region, slot->aux, slot->nr_aux)))
		return false;

	if (!slot->nr_desc || slot->nr_desc > PERF_MEM_DESC_PAGES)
		return false;

	for (i = 0; i < slot->nr_desc; i++) {
		if (!claim(region, slot->desc[i], 1))
			return false;
	}
	return true;
}

/* From here on the kernel changes none of it. Its events could have been any. */
void __init perf_last_boot_close(struct perf_held *held, u64 caps)
{
	held->rescued = true;
	held->closed = true;
	held->sources.nr = 1;
	held->access = (struct perf_access){
		.needs		= PERF_NEEDS_POLICIES | PERF_NEEDS_ANY_TASK,
		.caps		= { caps },
		.lockdown	= BIT_ULL(LOCKDOWN_PERF),
	};
	held->file.ops = &last_boot_ops;
}

/* Have the counters tell of the records that are sure to be in memory, and count the rest. */
static void __init apply_marks(struct perf_buffer *rb, const struct perf_mem_marks *marks)
{
	struct perf_buffer_control *control = rb->held->control;
	u64 newer = control->data_records - min(control->data_records, marks->records);

	if (marks->writer == PERF_MEM_WRITER_NONE)
		return;

	rb->user_page->data_head = -marks->flushed;
	control->data_reserve = max(marks->limit, marks->flushed);
	control->data_records = marks->records;
	if (control->data_reserve == marks->flushed)
		return;

	/* An unfinished direct write is as in a dump: a reader tries to salvage it. */
	if (marks->writer == PERF_MEM_WRITER_DIRECT)
		control->data_records += newer ?: 1;
	else
		control->data_stale = newer ?: 1;
}

static int __init fill_buffer(struct perf_buffer *rb, struct region *region,
			      const struct perf_mem_slot *slot)
{
	struct perf_held *held = rb->held;
	u8 *boot_id = held->desc.head->buffer.boot_id;
	unsigned int i;
	int err = 0;

	guard(mutex)(&held->lock);

	if (slot->nr_aux) {
		err = perf_account_charge(&held->account, slot->nr_aux) ?:
		      perf_buffer_alloc_aux_pages(rb, slot->nr_aux);
	}
	while (!err && held->desc.nr_pages < slot->nr_desc)
		err = perf_desc_add_page(held);
	if (err)
		return err;

	perf_last_boot_close(held, slot->caps);
	memcpy(rb->user_page, page_at(region, slot->control), PAGE_SIZE);
	copy_pages(rb->data_pages, region, slot->data, slot->nr_data);
	copy_pages(rb->aux_pages, region, slot->aux, slot->nr_aux);
	for (i = 0; i < slot->nr_desc; i++)
		copy_pages(&held->desc.pages[i], region, slot->desc[i], 1);

	apply_marks(rb, (const void *)slot + PERF_MEM_MARKS_OFFSET);

	/* A reader would wait for ever for a change that the reset cut short. */
	held->control->desc_seq &= ~1U;
	held->control->state |= PERF_BUFFER_STATE_ENDED;

	if (!memchr_inv(boot_id, 0, sizeof(region->spare_id)))
		memcpy(boot_id, region->spare_id, sizeof(region->spare_id));
	if (!held->control->age)
		memcpy(region->boot_id, boot_id, sizeof(region->boot_id));
	return 0;
}

static int __init fill_stand_in(struct perf_buffer *rb, struct region *region,
				const struct perf_mem_entry *entry)
{
	struct perf_buffer_source source = {
		.attr	= { .type = entry->type, .config = entry->config },
		.pmu	= entry->pmu,
	};
	struct perf_held *held = rb->held;
	struct perf_desc_head *desc = held->desc.head;
	int err;

	guard(mutex)(&held->lock);

	err = perf_desc_add_source(held, &source, --region->next_id, false);
	if (err)
		return err;

	perf_last_boot_close(held, 0);
	held->control->flags = PERF_BUFFER_STAND_IN |
			       (entry->slot ? PERF_BUFFER_SURVIVE : PERF_BUFFER_LEFT_OUT);
	held->control->state = PERF_BUFFER_STATE_ENDED;
	held->control->data_dropped = entry->records;

	/* Nothing in it is to tell of this boot. */
	desc->buffer.cpu = entry->cpu;
	desc->buffer.build_id_size = 0;
	desc->buffer.release[0] = '\0';
	memcpy(desc->buffer.boot_id, region->boot_id, sizeof(region->boot_id));
	desc->clock.ref_realtime = 0;
	return 0;
}

/*
 * The path of a buffer that had @path at the reset. One that was kept from an older
 * boot has the number of resets in front of its name, as in mce/2.cpu0.critical.
 */
static void __init make_path(char *to, size_t size, const char *path, u32 age)
{
	const char *name = kbasename(path);
	int length;

	if (!age) {
		snprintf(to, size, "/last-boot%s", path);
		return;
	}

	path += str_has_prefix(path, "/last-boot/") ? strlen("/last-boot") : 0;
	length = name - path;
	if (age > 1 && strchr(name, '.'))
		name = strchr(name, '.') + 1;
	snprintf(to, size, "/last-boot%.*s%u.%s", length, path, age + 1, name);
}

/* Consumes @rb, which may be an error. @err tells whether it was filled. */
static int __init add_buffer(struct perf_buffer *rb, const char *path, int err)
{
	size_t size = sizeof("/last-boot4294967295.") + strlen(path);
	struct perf_last_boot_buffer *buffer;

	buffer = err ? NULL : kmalloc(struct_size(buffer, path, size), GFP_KERNEL);
	if (!buffer) {
		perf_buffer_put(rb);
		return err ?: -ENOMEM;
	}

	make_path(buffer->path, size, path, rb->held->control->age);
	if (rb->held->control->keep)
		rb->held->control->age++;
	buffer->rb = rb;
	list_add_tail(&buffer->entry, &perf_last_boot_buffers);
	return 0;
}

static int __init rescue_buffer(struct region *region, const struct perf_mem_slot *slot)
{
	struct perf_buffer *rb = __perf_buffer_alloc(slot->nr_data, 0, -1, 0, &copy_source);

	return add_buffer(rb, slot->path, PTR_ERR_OR_ZERO(rb) ?: fill_buffer(rb, region, slot));
}

/* It was kept from an older boot, and then user space said that it had seen it. */
static bool __init is_forgotten(struct region *region, const struct perf_mem_slot *slot)
{
	const struct perf_buffer_control *control = page_at(region, slot->control) +
						    PERF_BUFFER_CONTROL_OFFSET;

	return control->age && !control->keep && str_has_prefix(slot->path, "/last-boot/");
}

static bool __init is_missed(struct region *region, const struct perf_mem_entry *entry)
{
	if (!path_is_sound(entry->path, sizeof(entry->path)) ||
	    entry->crc != perf_mem_entry_crc(entry) || !memchr(entry->pmu, 0, sizeof(entry->pmu)))
		return false;

	if (entry->slot < region->nr_pages && test_bit(entry->slot, region->rescued))
		return false;

	return entry->records || !(entry->flags & PERF_MEM_ENTRY_COUNTED);
}

/* Returns how many of them the last boot had no room for. */
static unsigned int __init add_stand_ins(struct region *region,
					 const struct perf_mem_header *header)
{
	const struct perf_mem_entry *entry = perf_mem_roster(header);
	/* The roster is an eighth of the region at most. */
	unsigned long nr = min_t(unsigned long, header->nr_entries,
				 region->nr_pages * (PAGE_SIZE / 8) / sizeof(*entry));
	/* Each takes three pages. The last boot may have had more CPUs, but its RAM may lie. */
	unsigned long budget = perf_roster_max_entries() + region->nr_pages / 3;
	unsigned int left_out = 0;
	struct perf_buffer *rb;

	for (; nr-- && region->rescued; entry++) {
		if (!is_missed(region, entry))
			continue;

		left_out += !entry->slot;
		if (!budget)
			continue;

		budget--;
		rb = __perf_buffer_alloc(1, 0, -1, 0, &copy_source);
		add_buffer(rb, entry->path,
			   PTR_ERR_OR_ZERO(rb) ?: fill_stand_in(rb, region, entry));
	}
	return left_out;
}

static const char * __init check_header(const struct perf_mem_header *header, phys_addr_t start)
{
	if (header->magic != PERF_MEM_MAGIC)
		return "the memory holds none; it is new, has moved or was cleared";
	if (header->crc != perf_mem_header_crc(header))
		return "the header is damaged";
	if (header->version != PERF_MEM_VERSION || header->page_size != PAGE_SIZE)
		return "the format is unknown";
	if (header->start != start)
		return "the memory has moved";
	return NULL;
}

void __init perf_last_boot_rescue(void *base, phys_addr_t start, size_t size)
{
	struct region region = { .base = base, .nr_pages = size >> PAGE_SHIFT };
	struct perf_mem_header *header = base;
	const char *reason = check_header(header, start);
	unsigned int found = 0, forgotten = 0, lost = 0, left_out;
	const struct perf_mem_slot *slot;
	unsigned long page;
	bool sound;

	if (reason) {
		pr_info("no logs of the last boot at %pa: %s\n", &start, reason);
		return;
	}

	/* Reading poisoned memory is fatal this early. Let that happen only once. */
	header->magic = 0;
	arch_perf_mem_flush(header, sizeof(*header));

	region.nr_pages = min_t(u64, region.nr_pages, header->size >> PAGE_SHIFT);
	region.budget = region.nr_pages;
	generate_random_uuid(region.spare_id);
	region.rescued = kvcalloc(BITS_TO_LONGS(region.nr_pages), sizeof(long), GFP_KERNEL);

	for (page = 1; page < region.nr_pages; page++) {
		slot = page_at(&region, page);
		if (slot->magic != PERF_MEM_SLOT_MAGIC ||
		    memcmp(slot->cookie, header->cookie, sizeof(slot->cookie)))
			continue;

		sound = slot_is_sound(&region, slot);
		if (sound && is_forgotten(&region, slot)) {
			forgotten++;
			continue;
		}
		if (!sound || rescue_buffer(&region, slot)) {
			lost++;
			continue;
		}

		found++;
		if (region.rescued)
			__set_bit(page, region.rescued);
	}

	left_out = add_stand_ins(&region, header);
	kvfree(region.rescued);

	if (header->nr_slots > found + forgotten + lost)
		lost = header->nr_slots - found - forgotten;

	if (lost)
		pr_warn("%u buffers of the last boot at %pa; %u more are damaged or lost\n",
			found, &start, lost);
	else
		pr_info("%u buffers of the last boot at %pa\n", found, &start);

	if (left_out)
		pr_warn("%u more had no room there, and are lost\n", left_out);
}

static int __init perf_last_boot_publish(void)
{
	struct perf_last_boot_buffer *buffer, *next;
	unsigned int failed = 0;

	list_for_each_entry_safe(buffer, next, &perf_last_boot_buffers, entry) {
		failed += !!perffs_publish_removable(buffer->rb, buffer->path + 1);
		perf_buffer_put(buffer->rb);
		kfree(buffer);
	}

	if (failed)
		pr_warn("%u buffers of the last boot lost for their names\n", failed);
	return 0;
}
postcore_initcall(perf_last_boot_publish);
