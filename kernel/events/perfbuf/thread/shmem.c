// SPDX-License-Identifier: GPL-2.0
/*
 * A thread's buffer while it is not pinned: the rings in shmem, the counters here.
 *
 * The rings are copied, and not pinned where they are. So pages that were never
 * written take no memory, which is most of them for an idle thread; hardware can
 * have the contiguous pages that some of it needs; and a page of shmem is never
 * held for longer than a copy, so swapoff and migration need not know about us.
 */
#include <linux/file.h>
#include <linux/highmem.h>
#include <linux/mount.h>
#include <linux/pagemap.h>
#include <linux/shmem_fs.h>
#include <linux/slab.h>

#include "../desc.h"
#include "../object.h"
#include "shmem.h"
#include "thread.h"

struct perf_unpinned {
	struct file		*rings;		/* data, then AUX */
	u64			data_head;
	u64			data_records;
	u64			aux_head;
	unsigned int		aux_epoch;
	struct perf_desc_head	desc;
};

/* The kernel's own mount can be set to huge pages, at one for each thread. */
static struct vfsmount *perf_shmem_mount __ro_after_init;

static unsigned long nr_ring_pages(struct perf_thread_set *set)
{
	return set->nr_pages + set->nr_aux_pages;
}

static void *ring_page(struct perf_buffer *rb, unsigned long index)
{
	if (index >= data_page_nr(rb))
		return rb->aux_pages[index - data_page_nr(rb)];

	return rb->data_pages[index >> page_order(rb)] +
	       (index & (BIT(page_order(rb)) - 1)) * PAGE_SIZE;
}

/* A page that is zeros is a hole: it is not stored, and loading it leaves @page alone. */
static int move_page(struct file *rings, pgoff_t index, void *page, bool store)
{
	struct folio *folio;
	size_t offset;
	int err;

	cond_resched();
	if (store && !memchr_inv(page, 0, PAGE_SIZE))
		return 0;

	err = shmem_get_folio(file_inode(rings), index, 0, &folio, store ? SGP_CACHE : SGP_READ);
	if (err || !folio)
		return err;

	offset = (index - folio->index) << PAGE_SHIFT;
	if (PageHWPoison(folio_file_page(folio, index))) {
		err = -EIO;
	} else if (store) {
		memcpy_to_folio(folio, offset, page, PAGE_SIZE);
		folio_mark_dirty(folio);
	} else {
		memcpy_from_folio(page, folio, offset, PAGE_SIZE);
	}

	folio_unlock(folio);
	folio_put(folio);
	return err;
}

static int move_rings(struct perf_thread *t, struct file *rings, struct perf_buffer *rb, bool store)
{
	unsigned long i;
	int err = 0;

	for (i = 0; !err && i < nr_ring_pages(t->set); i++)
		err = move_page(rings, i, ring_page(rb, i), store);
	return err;
}

void perf_thread_free_unpinned(struct perf_thread *t)
{
	if (t->unpinned) {
		fput(t->unpinned->rings);
		kfree(t->unpinned);
		t->unpinned = NULL;
	}
}

static int store(struct perf_thread *t)
{
	gfp_t gfp = t->set->account.gfp;
	struct perf_unpinned *u __free(kfree) = kmalloc(sizeof(*u), gfp);
	struct perf_buffer *rb = t->rb;
	int err;

	if (!u)
		return -ENOMEM;

	u->rings = shmem_file_setup_with_mnt(perf_shmem_mount, "perf",
					     (loff_t)nr_ring_pages(t->set) << PAGE_SHIFT,
					     mk_vma_flags(VMA_NORESERVE_BIT));
	if (IS_ERR(u->rings))
		return PTR_ERR(u->rings);

	/* These pages are not worth the OOM killer, new or from swap; nor much of the reserves. */
	gfp = GFP_HIGHUSER_MOVABLE | __GFP_RETRY_MAYFAIL | __GFP_NOWARN;
	if (nr_ring_pages(t->set) > SZ_512K / PAGE_SIZE)
		gfp |= __GFP_NOMEMALLOC;
	mapping_set_gfp_mask(u->rings->f_mapping, gfp);

	err = move_rings(t, u->rings, rb, true);
	if (err) {
		/* The file itself goes only later. */
		shmem_truncate_range(file_inode(u->rings), 0, -1);
		fput(u->rings);
		return err;
	}

	u->data_head = rb->user_page->data_head;
	u->data_records = rb->held->control->data_records;
	u->aux_head = rb->aux_head;
	u->aux_epoch = perf_desc_save(rb->held, &u->desc);
	t->unpinned = no_free_ptr(u);
	return 0;
}

/* The task cannot get onto a CPU meanwhile, and it writes with preemption off. */
static int pause_unless_running(struct task_struct *task, void *data)
{
	struct perf_thread *t = data;

	if (task_curr(task))
		return -EBUSY;

	/* Other events go on, so that what they drop is counted. */
	if (has_aux(t->event))
		WRITE_ONCE(t->event->suspended, true);
	WRITE_ONCE(t->rb->paused, 1);
	return 0;
}

static int pause_sleeping(struct perf_thread *t)
{
	return task_call_func(t->task, pause_unless_running, t);
}

/* Only the thread and its interrupts write, so no record is half written now. */
static int pause_own(struct perf_thread *t)
{
	WRITE_ONCE(t->rb->paused, 1);
	if (has_aux(t->event))
		perf_event_suspend(t->event, true);
	return 0;
}

/* A writer no longer looks at them, and reclaim cannot wait for a grace period. */
static void free_data_pages(struct perf_buffer *rb)
{
	while (!IS_ENABLED(CONFIG_PERF_USE_VMALLOC) && rb->nr_pages)
		free_page((unsigned long)rb->data_pages[--rb->nr_pages]);
}

static int unpin(struct perf_thread *t, int (*pause)(struct perf_thread *t))
{
	struct perf_buffer *rb = t->rb;
	int err = -EBUSY;

	lockdep_assert_held(&t->lock);

	if (!perf_thread_catch(t) || !mutex_trylock(&t->event->mmap_mutex))
		return err;

	if (mutex_trylock(&rb->held->lock)) {
		err = pause(t) ?: store(t);
		if (!err)
			perf_thread_take_buffer(t);
		mutex_unlock(&rb->held->lock);
	}
	mutex_unlock(&t->event->mmap_mutex);

	if (err) {
		WRITE_ONCE(rb->paused, 0);
		perf_thread_resume(t);
		return err;
	}

	free_data_pages(rb);
	perf_thread_put_buffer(rb);
	t->nr_unpinned++;
	return 0;
}

/* Give up the buffer of a thread that is not running. It will ask for it again. */
int perf_thread_unpin(struct perf_thread *t)
{
	return unpin(t, pause_sleeping);
}

/* The same, by the thread itself on its way to user mode */
int perf_thread_unpin_own(struct perf_thread *t)
{
	return unpin(t, pause_own);
}

static void load_counters(struct perf_event_mmap_page *page, const struct perf_unpinned *u)
{
	struct perf_buffer_control *control = (void *)page + PERF_BUFFER_CONTROL_OFFSET;

	page->data_head = u->data_head;
	page->aux_head = u->aux_head;
	control->data_reserve = -u->data_head;
	control->data_records = u->data_records;
}

/* Give the thread a buffer, with what it has recorded so far. */
int perf_thread_pin(struct perf_thread *t)
{
	struct perf_unpinned *u = t->unpinned;
	struct perf_desc_head desc;
	struct perf_buffer *rb;
	unsigned int epoch;
	int err;

	lockdep_assert_held(&t->lock);

	rb = perf_thread_alloc_buffer(t);
	if (IS_ERR(rb))
		return PTR_ERR(rb);

	if (u) {
		err = move_rings(t, u->rings, rb, false);
		if (err) {
			perf_thread_free_buffer(rb);
			return err;
		}
		load_counters(rb->user_page, u);
		rb->aux_head = u->aux_head;
		desc = u->desc;
		epoch = u->aux_epoch;
		perf_thread_free_unpinned(t);
	} else {
		epoch = perf_desc_save(rb->held, &desc);
	}

	if (t->gap_begin)
		perf_thread_add_gap(&desc.gaps, t->gap_begin, t->set->clock(),
				    PERF_BUFFER_STATE_UNPINNED);
	t->gap_begin = 0;

	perf_desc_load(rb->held, &desc, epoch);
	perf_thread_connect(t, rb);
	return 0;
}

/* As perf_buffer_copy_rings() and perf_desc_copy() would. */
int perf_thread_copy_unpinned(struct perf_thread *t, void *image)
{
	struct perf_buffer_control *control = image + PERF_BUFFER_CONTROL_OFFSET;
	struct perf_thread_set *set = t->set;
	struct perf_desc_head *desc = image + perf_thread_desc_offset(set);
	struct perf_unpinned *u = t->unpinned;
	unsigned long i;
	int err = 0;

	memcpy(image, set->control, PAGE_SIZE);
	load_counters(image, u);
	control->state = 0;
	control->desc_seq = 0;

	memcpy(desc, set->desc, PAGE_ALIGN(set->desc_size));
	*desc = u->desc;
	if (t->gap_begin) {
		control->state = PERF_BUFFER_STATE_UNPINNED;
		perf_thread_add_gap(&desc->gaps, t->gap_begin, 0, PERF_BUFFER_STATE_UNPINNED);
	}

	for (i = 0; !err && i < nr_ring_pages(set); i++) {
		void *page = memset(image + (1 + i) * PAGE_SIZE, 0, PAGE_SIZE);

		err = move_page(u->rings, i, page, false);
	}
	return err;
}

/* If this fails, the error reaches each attempt to unpin. */
static int __init perf_shmem_init(void)
{
	struct file_system_type *type = get_fs_type("tmpfs");

	perf_shmem_mount = type ? kern_mount(type) : ERR_PTR(-ENODEV);
	return PTR_ERR_OR_ZERO(perf_shmem_mount);
}
subsys_initcall(perf_shmem_init);
