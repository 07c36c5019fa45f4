// SPDX-License-Identifier: GPL-2.0
/*
 * The roster in surviving RAM: the kernel's own buffers that are meant to
 * survive, whether there was room for them or not. From it the next boot learns
 * which are missing, and how many records went with them.
 */
#define pr_fmt(fmt) "perfbuf: " fmt

#include <linux/idr.h>

#include "mem_layout.h"
#include "object.h"
#include "roster.h"

static struct perf_mem_header *roster_header __ro_after_init;
static DEFINE_IDA(roster_ida);

static noinline void seal_entry(struct perf_mem_entry *entry)
{
	entry->crc = perf_mem_entry_crc(entry);
	arch_perf_mem_flush(entry, sizeof(*entry));
}

/* For the machine-check log; pt and events, and those that are to replace them; shared rings. */
unsigned int __init perf_roster_max_entries(void)
{
	return 15 * num_possible_cpus() + 12;
}

/* The bytes at the start of a region of @size that the header and the roster take. */
size_t __init perf_roster_size(size_t size)
{
	size_t wanted = PERF_MEM_ROSTER_OFFSET +
			perf_roster_max_entries() * sizeof(struct perf_mem_entry);

	return PAGE_ALIGN(min(wanted, size / 8));
}

/* @header is new, and what follows it is zero. */
void __init perf_roster_init(struct perf_mem_header *header)
{
	header->nr_entries = (perf_roster_size(header->size) - PERF_MEM_ROSTER_OFFSET) /
			     sizeof(struct perf_mem_entry);
	roster_header = header;
}

/* For a new buffer, which stays out of the roster if that is full. */
void perf_roster_add(struct perf_held *held)
{
	int index = ida_alloc_max(&roster_ida, roster_header->nr_entries - 1, GFP_KERNEL);
	struct perf_mem_entry *entry;

	if (index < 0) {
		pr_warn_once("perfbuf.mem= is too small even to count all that it will lose\n");
		return;
	}

	entry = perf_mem_roster(roster_header) + index;
	entry->cpu = held->cpu;
	if (held->source)
		entry->slot = ((void *)held->rb->user_page - (void *)roster_header) / PAGE_SIZE - 1;
	held->roster = entry;
}

/* The first source tells what kind of buffer it is. */
void perf_roster_describe(struct perf_held *held, const struct perf_buffer_source *source,
			  bool direct)
{
	struct perf_mem_entry *entry = held->roster;

	if (!entry || held->sources.nr)
		return;

	entry->flags = direct ? PERF_MEM_ENTRY_COUNTED : 0;
	entry->type = source->attr.type;
	entry->config = source->attr.config;
	strscpy(entry->pmu, source->pmu);
	seal_entry(entry);
}

/* An entry counts while it has a path. One that is too long for it would mislead. */
void perf_roster_set_name(struct perf_held *held, const char *path)
{
	struct perf_mem_entry *entry = held->roster;

	if (!entry)
		return;

	strscpy_pad(entry->path, path && strlen(path) < sizeof(entry->path) ? path : "");
	seal_entry(entry);
}

/* After a direct write. Any context, on the CPU that wrote. */
void perf_roster_count(struct perf_held *held)
{
	struct perf_mem_entry *entry = held->roster;

	if (!entry)
		return;

	local64_inc(perf_counter(&entry->records));
	arch_perf_mem_flush(&entry->records, sizeof(entry->records));
}

void perf_roster_remove(struct perf_held *held)
{
	struct perf_mem_entry *entry = held->roster;

	if (!entry)
		return;

	memset(entry, 0, sizeof(*entry));
	arch_perf_mem_flush(entry, sizeof(*entry));
	ida_free(&roster_ida, entry - perf_mem_roster(roster_header));
}
