// SPDX-License-Identifier: GPL-2.0
/*
 * The descriptor: what it takes to decode a buffer away from the kernel that
 * wrote it. It is framed as perf records, but no ring overwrites it.
 *
 * struct perf_desc_start comes first and changes in place. The rest is only
 * appended to, a page at a time, which is why it is last in the image.
 */
#include <linux/buildid.h>
#include <linux/pid_namespace.h>
#include <linux/random.h>
#include <linux/sched/clock.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>
#include <linux/timex.h>
#include <linux/utsname.h>

#include <asm/sections.h>

#include "account.h"
#include "clock.h"
#include "desc.h"
#include "flush.h"
#include "object.h"
#include "table.h"

/* Counts the times that the cycle counter's conversion has jumped. */
unsigned int perf_clock_epoch;

static unsigned long desc_lock(struct perf_held *held)
	__acquires(&held->desc.lock)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&held->desc.lock, flags);
	WRITE_ONCE(held->control->desc_seq, held->control->desc_seq + 1);
	smp_wmb(); /* odd before any change; the reader checks after its copy */
	return flags;
}

static noinline void desc_unlock(struct perf_held *held, unsigned long flags)
	__releases(&held->desc.lock)
{
	smp_wmb(); /* every change before even; the reader checks before its copy */
	WRITE_ONCE(held->control->desc_seq, held->control->desc_seq + 1);
	perf_held_flush(held, held->desc.head, sizeof(struct perf_desc_start));
	perf_flush_control(held);
	raw_spin_unlock_irqrestore(&held->desc.lock, flags);
}

int perf_desc_add_page(struct perf_held *held)
{
	gfp_t gfp = held->account.gfp;
	unsigned int nr = held->desc.nr_pages;
	void **pages;
	int err;

	pages = krealloc_array(held->desc.pages, nr + 1, sizeof(*pages), gfp);
	if (!pages)
		return -ENOMEM;
	held->desc.pages = pages;

	err = perf_account_charge(&held->account, 1);
	if (err)
		return err;

	if (held->source) {
		err = held->source->alloc(held, PERF_PART_DESC, &pages[nr], 1);
	} else {
		pages[nr] = (void *)get_zeroed_page(gfp);
		err = pages[nr] ? 0 : -ENOMEM;
	}
	if (err) {
		perf_account_uncharge(&held->account, 1);
		return err;
	}

	WRITE_ONCE(held->desc.nr_pages, nr + 1);
	perf_table_note_desc(held);
	return 0;
}

int perf_desc_append(struct perf_held *held, const void *records, size_t size)
{
	size_t pos = held->control->desc_size, end = pos + size;
	unsigned long flags;
	int err;

	lockdep_assert_held(&held->lock);

	if (end > PERF_DESC_MAX_SIZE)
		return -ENOSPC;

	while (held->desc.nr_pages < PFN_UP(end)) {
		err = perf_desc_add_page(held);
		if (err)
			return err;
	}

	while (pos < end) {
		size_t len = min(end - pos, PAGE_SIZE - offset_in_page(pos));
		void *to = held->desc.pages[pos >> PAGE_SHIFT] + offset_in_page(pos);

		memcpy(to, records, len);
		perf_held_flush(held, to, len);
		records += len;
		pos += len;
	}

	flags = desc_lock(held);
	WRITE_ONCE(held->control->desc_size, end);
	desc_unlock(held, flags);
	return 0;
}

static struct perf_event_header desc_header(u32 type, size_t size)
{
	return (struct perf_event_header){ .type = type, .size = size };
}

int perf_desc_init(struct perf_held *held)
{
	struct perf_desc_head *desc;
	int err;

	raw_spin_lock_init(&held->desc.lock);
	held->sources.clock = local_clock;
	held->desc.aux_epoch = READ_ONCE(perf_clock_epoch);

	err = perf_desc_add_page(held);
	if (err)
		return err;

	desc = held->desc.pages[0];
	desc->buffer = (struct perf_desc_buffer){
		.header		= desc_header(PERF_DESC_BUFFER, sizeof(desc->buffer)),
		.page_size	= PAGE_SIZE,
		.word_size	= sizeof(long),
		.cpu		= held->cpu,
		.pid		= -1,
		.tid		= -1,
		.build_id_size	= sizeof(vmlinux_build_id),
	};
	memcpy(desc->buffer.build_id, vmlinux_build_id, sizeof(vmlinux_build_id));
	strscpy(desc->buffer.release, init_utsname()->release);
	strscpy(desc->buffer.machine, init_utsname()->machine);

	desc->clock.header = desc_header(PERF_DESC_CLOCK, sizeof(desc->clock));
	desc->clock.clockid = PERF_DESC_CLOCK_PERF;
	desc->gaps.header = desc_header(PERF_DESC_GAPS, sizeof(desc->gaps));

	held->desc.head = desc;
	perf_held_wall(held)->header = desc_header(PERF_DESC_WALL_CLOCK,
						   sizeof(struct perf_desc_wall_clock));
	held->control->desc_size = sizeof(struct perf_desc_start);
	perf_desc_refresh(held);
	return 0;
}

void perf_desc_free(struct perf_held *held)
{
	unsigned int i;

	for (i = 0; i < held->desc.nr_pages; i++) {
		if (held->source)
			held->source->free(held, PERF_PART_DESC, &held->desc.pages[i], 1);
		else
			free_page((unsigned long)held->desc.pages[i]);
	}
	kfree(held->desc.pages);
	kfree(held->desc.filter);
}

static size_t string_size(const char *string)
{
	return string ? strlen(string) + 1 : 0;
}

static u16 put_string(void *record, size_t *pos, const char *string)
{
	size_t start = *pos;

	if (!string)
		return 0;

	*pos += string_size(string);
	memcpy(record + start, string, *pos - start);
	return start;
}

static int desc_add_kernel(struct perf_held *held)
{
	struct perf_desc_kernel record = {
		.header		= desc_header(PERF_DESC_KERNEL, sizeof(record)),
		.text_start	= (unsigned long)_text,
		.text_end	= (unsigned long)_etext,
	};
	int err;

	err = perf_desc_append(held, &record, sizeof(record));
	if (!err)
		held->desc.has_kernel = true;
	return err;
}

/* With @kernel, the caller has made sure that readers may see kernel addresses. */
int perf_desc_add_source(struct perf_held *held, const struct perf_buffer_source *source,
			 u64 id, bool kernel)
{
	struct perf_desc_event *record __free(kfree) = NULL;
	struct perf_event_attr *attr;
	size_t pos = sizeof(*record) + sizeof(*attr), size;
	int err;

	size = ALIGN(pos + string_size(source->pmu) + string_size(source->name) +
		     string_size(source->format), sizeof(u64));
	if (size > U16_MAX)
		return -E2BIG;

	record = kzalloc(size, GFP_KERNEL);
	if (!record)
		return -ENOMEM;

	attr = (void *)(record + 1);
	*attr = source->attr;
	attr->size = sizeof(*attr);

	record->header = desc_header(PERF_DESC_EVENT, size);
	record->header.misc = source->shared ? PERF_DESC_MISC_SHARED :
			      source->sealed_size ? PERF_DESC_MISC_SEALED : 0;
	record->id = id;
	record->attr_offset = sizeof(*record);
	record->pmu_offset = put_string(record, &pos, source->pmu);
	record->name_offset = put_string(record, &pos, source->name);
	record->format_offset = put_string(record, &pos, source->format);

	if (kernel && !held->desc.has_kernel) {
		err = desc_add_kernel(held);
		if (err)
			return err;
	}

	return perf_desc_append(held, record, size);
}

int perf_desc_add_pmu_info(struct perf_held *held, struct perf_event *event)
{
	struct perf_aux_info aux = {};

	DEFINE_RAW_FLEX(struct perf_desc_pmu_info, record, info, ARRAY_SIZE(aux.info));

	if (event->pmu->aux_info)
		event->pmu->aux_info(event, &aux);

	record->header = desc_header(PERF_DESC_PMU_INFO, struct_size(record, info, aux.nr));
	record->pmu_type = event->pmu->type;
	record->kind = aux.kind;
	memcpy(record->info, aux.info, flex_array_size(record, info, aux.nr));
	held->sources.aux_timed = aux.timed;

	return perf_desc_append(held, record, record->header.size);
}

int perf_desc_add_filter(struct perf_held *held, u64 id, const char *filter)
{
	size_t size = ALIGN(sizeof(struct perf_desc_filter) + string_size(filter), sizeof(u64));
	struct perf_desc_filter *record __free(kfree) = NULL;
	char *copy __free(kfree) = NULL;
	int err;

	/* An event that continues another sets the same filter again. */
	if (held->desc.filter && held->desc.filter_id == id && !strcmp(held->desc.filter, filter))
		return 0;

	record = kzalloc(size, GFP_KERNEL);
	copy = kstrdup(filter, GFP_KERNEL);
	if (!record || !copy)
		return -ENOMEM;

	record->header = desc_header(PERF_DESC_FILTER, size);
	record->id = id;
	memcpy(record->filter, filter, string_size(filter));

	err = perf_desc_append(held, record, size);
	if (err)
		return err;

	swap(held->desc.filter, copy);
	held->desc.filter_id = id;
	return 0;
}

int perf_desc_add_pid_ns(struct perf_held *held, struct pid_namespace *ns)
{
	struct perf_desc_pid_ns record = {
		.header	= desc_header(PERF_DESC_PID_NS, sizeof(record)),
		.inode	= ns->ns.inum,
		.level	= ns->level,
	};
	int err = perf_desc_append(held, &record, sizeof(record));

	if (!err)
		held->sources.pid_ns = record.inode;
	return err;
}

/* The first source decides the clock. */
void perf_desc_set_clock(struct perf_held *held, int clockid, u64 (*clock)(void))
{
	unsigned long flags = desc_lock(held);

	held->sources.clock = clock;
	held->desc.head->clock.clockid = clockid;
	held->desc.wall_seen = 0;
	desc_unlock(held, flags);
}

/* Name held->task as the records do, whose ids are those of @ns. */
void perf_desc_set_task(struct perf_held *held, struct pid_namespace *ns)
{
	unsigned long flags = desc_lock(held);

	held->desc.head->buffer.pid = task_tgid_nr_ns(held->task, ns);
	held->desc.head->buffer.tid = task_pid_nr_ns(held->task, ns);
	desc_unlock(held, flags);
}

/* A trace that rests keeps what held when it was written. */
static bool trace_rests(struct perf_held *held)
{
	u64 seq = local64_read(perf_counter(&held->control->aux_seq));

	return seq && !(seq & 1);
}

static void desc_refresh_cycles(struct perf_held *held)
{
	/* Too large for the stack. */
	static struct perf_event_mmap_page page;
	static DEFINE_RAW_SPINLOCK(page_lock);
	struct perf_desc_clock *clock = &held->desc.head->clock;
	struct perf_event *event;

	/* Keep the conversion that the AUX data was written under. */
	if (held->sources.aux_timed && held->desc.aux_epoch != READ_ONCE(perf_clock_epoch))
		return;

	guard(rcu)();
	event = READ_ONCE(held->sole_event) ?:
		list_first_or_null_rcu(&held->rb->event_list, struct perf_event, rb_entry);
	if (!event)
		return;

	raw_spin_lock(&page_lock);
	page.capabilities = 0;
	arch_perf_update_userpage(event, &page, 0);

	/* Once the counter has been found to jump, the records' clock no longer follows it. */
	if (!page.cap_user_time_zero) {
		if (!trace_rests(held))
			clock->flags &= ~PERF_DESC_CLOCK_HAS_CYCLES;
		goto unlock;
	}

	if (clock->flags & PERF_DESC_CLOCK_HAS_CYCLES && clock->time_mult != page.time_mult) {
		clock->old_until = held->sources.clock();
		clock->old_zero = clock->time_zero;
		clock->old_mult = clock->time_mult;
		clock->old_shift = clock->time_shift;
	}

	clock->flags |= PERF_DESC_CLOCK_HAS_CYCLES;
	if (!trace_rests(held))
		WRITE_ONCE(clock->ref_cycles, get_cycles());
	clock->time_zero = page.time_zero;
	clock->time_mult = page.time_mult;
	clock->time_shift = page.time_shift;
unlock:
	raw_spin_unlock(&page_lock);
}

/* Neither the boot id nor the clocks are settled when the first buffers appear. */
void perf_desc_refresh(struct perf_held *held)
{
	struct perf_desc_wall_clock *wall = perf_held_wall(held);
	struct perf_desc_head *desc = held->desc.head;
	unsigned long flags;

	if (held->rescued)
		return;

	flags = desc_lock(held);
	get_boot_id(desc->buffer.boot_id);
	desc_refresh_cycles(held);
	desc->clock.ref_time = held->sources.clock();
	desc->clock.ref_realtime = ktime_get_real_fast_ns();
	perf_wall_clock_copy(wall, desc->clock.clockid, &held->desc.wall_seen);
	desc_unlock(held, flags);
}

static struct perf_desc_gap *desc_last_gap(struct perf_held *held)
{
	struct perf_desc_gaps *gaps = &held->desc.head->gaps;

	return gaps->count ? &gaps->gap[(gaps->count - 1) % PERF_DESC_NR_GAPS] : NULL;
}

/* The states that end. A freeze comes in an NMI, and its gap is opened soon after. */
#define GAP_STATES	(PERF_BUFFER_STATE_STOPPED | PERF_BUFFER_STATE_OFFLINE | \
			 PERF_BUFFER_STATE_LENT | PERF_BUFFER_STATE_SNAPSHOT | \
			 PERF_BUFFER_STATE_FROZEN)

/* With @gap, records are missed because of @set. */
void perf_desc_set_state(struct perf_held *held, u32 set, u32 clear, bool gap)
{
	struct perf_desc_gap *last;
	unsigned long flags;
	u32 state;

	if (held->rescued)
		return;

	flags = desc_lock(held);

	atomic_or(set, perf_held_state(held));
	atomic_andnot(clear, perf_held_state(held));
	state = atomic_read(perf_held_state(held)) & GAP_STATES;

	last = desc_last_gap(held);
	if (last && !last->end) {
		last->state |= state;
		if (!state)
			last->end = held->sources.clock();
	} else if (gap && state) {
		held->desc.head->gaps.count++;
		*desc_last_gap(held) = (struct perf_desc_gap){
			.begin = READ_ONCE(perf_held_freeze(held)->time) ?: held->sources.clock(),
			.state = state,
		};
	}

	desc_unlock(held, flags);
}

/* The AUX ring is empty again, and follows the current conversion. */
void perf_desc_aux_reset(struct perf_held *held)
{
	unsigned long flags = desc_lock(held);
	struct perf_desc_gap *last;

	held->desc.aux_epoch = READ_ONCE(perf_clock_epoch);
	desc_refresh_cycles(held);

	last = desc_last_gap(held);
	if (last)
		last->flags |= PERF_DESC_GAP_AUX_RESET;

	desc_unlock(held, flags);
}

/* Fill in the descriptor of an image whose control page is already there. */
void perf_desc_copy(struct perf_held *held, void *image)
{
	struct perf_buffer_control *control = image + PERF_BUFFER_CONTROL_OFFSET;
	void *to = image + (perf_desc_pgoff(held->rb) << PAGE_SHIFT);
	unsigned long flags;
	unsigned int i;

	lockdep_assert_held(&held->lock);

	for (i = 0; i < held->desc.nr_pages; i++)
		memcpy(to + i * PAGE_SIZE, held->desc.pages[i], PAGE_SIZE);

	raw_spin_lock_irqsave(&held->desc.lock, flags);
	memcpy(to, held->desc.head, sizeof(struct perf_desc_start));
	control->desc_seq = held->control->desc_seq;
	control->desc_size = held->control->desc_size;
	raw_spin_unlock_irqrestore(&held->desc.lock, flags);
}

/* Copy the part that changes. Returns the epoch of the AUX data. */
unsigned int perf_desc_save(struct perf_held *held, struct perf_desc_head *desc)
{
	unsigned long flags;

	perf_desc_refresh(held);

	raw_spin_lock_irqsave(&held->desc.lock, flags);
	*desc = *held->desc.head;
	raw_spin_unlock_irqrestore(&held->desc.lock, flags);
	return held->desc.aux_epoch;
}

/* Make a new buffer continue the one that perf_desc_save() was given. */
void perf_desc_load(struct perf_held *held, const struct perf_desc_head *desc, unsigned int epoch)
{
	unsigned long flags = desc_lock(held);

	*held->desc.head = *desc;
	held->desc.aux_epoch = epoch;
	desc_unlock(held, flags);
}
