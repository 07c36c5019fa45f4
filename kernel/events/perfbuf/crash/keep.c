// SPDX-License-Identifier: GPL-2.0
/*
 * A machine that crashes again as it boots must not erase why it first did. So the
 * buffers that were marked with perf_buffer_keep() go back into surviving RAM, where
 * they serve as their files in last-boot. The next boot rescues them like any other.
 */
#define pr_fmt(fmt) "perfbuf: " fmt

#include <linux/list_sort.h>
#include <linux/perf_mem.h>

#include "../desc.h"
#include "../flush.h"
#include "../object.h"
#include "keep.h"
#include "last_boot.h"

#define MIN_DATA_PAGES	4

static struct perf_buffer_control * __init control_of(const struct list_head *entry)
{
	return list_entry(entry, struct perf_last_boot_buffer, entry)->rb->held->control;
}

/* Among equals the oldest goes first, since the later crashes may follow from it. */
static int __init compare_worth(void *unused, const struct list_head *a, const struct list_head *b)
{
	const struct perf_buffer_control *x = control_of(a), *y = control_of(b);

	return x->keep != y->keep ? x->keep < y->keep : x->age < y->age;
}

/* A ring is written from its end, so one that is mostly empty can lose its front. */
static unsigned int __init pages_in_use(struct perf_buffer *rb)
{
	unsigned int nr = rb->nr_pages;

	while (nr > MIN_DATA_PAGES && rb->held->control->data_reserve <= (u64)nr * PAGE_SIZE / 2)
		nr /= 2;
	return nr;
}

static int __init copy_buffer(struct perf_buffer *to, struct perf_buffer *from)
{
	struct perf_held *held = to->held;
	unsigned int i, skipped = from->nr_pages - to->nr_pages;
	int err;

	guard(mutex)(&held->lock);

	while (held->desc.nr_pages < from->held->desc.nr_pages) {
		err = perf_desc_add_page(held);
		if (err)
			return err;
	}

	perf_last_boot_close(held, from->held->access.caps.val);
	held->source->set_caps(held, from->held->access.caps);

	memcpy(to->user_page, from->user_page, PAGE_SIZE);
	to->user_page->data_size = perf_data_size(to);
	held->control->desc_offset = perf_desc_pgoff(to) << PAGE_SHIFT;

	for (i = 0; i < to->nr_pages; i++) {
		memcpy(to->data_pages[i], from->data_pages[skipped + i], PAGE_SIZE);
		perf_held_flush(held, to->data_pages[i], PAGE_SIZE);
	}
	for (i = 0; i < held->desc.nr_pages; i++) {
		memcpy(held->desc.pages[i], from->held->desc.pages[i], PAGE_SIZE);
		perf_held_flush(held, held->desc.pages[i], PAGE_SIZE);
	}
	return 0;
}

static bool __init keep_buffer(struct perf_last_boot_buffer *buffer, unsigned long *budget)
{
	struct perf_buffer *from = buffer->rb, *to;
	unsigned int nr_pages = pages_in_use(from);
	unsigned long cost = PERF_MEM_BUFFER_PAGES - 1 + from->held->desc.nr_pages + nr_pages;

	if (cost > *budget || rb_has_aux(from) || strlen(buffer->path) >= PERF_PATH_SIZE)
		return false;

	to = __perf_buffer_alloc(nr_pages, 0, -1, 0, perf_surviving_source);
	if (IS_ERR(to))
		return false;

	if (copy_buffer(to, from)) {
		perf_buffer_put(to);
		return false;
	}

	/* The next reset may come before there are files. */
	perf_surviving_source->set_name(to->held, buffer->path);
	*budget -= cost;
	buffer->rb = to;
	perf_buffer_put(from);
	return true;
}

/* Once surviving RAM is ready for use. They take at most @budget pages of it. */
void __init perf_last_boot_keep(unsigned long budget)
{
	struct perf_last_boot_buffer *buffer;
	unsigned int left_out = 0;

	list_sort(NULL, &perf_last_boot_buffers, compare_worth);
	list_for_each_entry(buffer, &perf_last_boot_buffers, entry) {
		if (buffer->rb->held->control->keep)
			left_out += !keep_buffer(buffer, &budget);
	}

	if (left_out)
		pr_warn("no room to keep %u buffers of a crash beyond the next reset; run 'perfbuf archive'\n",
			left_out);
}
