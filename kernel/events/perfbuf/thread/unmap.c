// SPDX-License-Identifier: GPL-2.0
/*
 * After dlclose() and dlopen(), an address means other code than it did earlier in a trace.
 * So a process remembers where code was unmapped, and when.
 *
 * The list is with the main thread, which mostly outlives the others. If that has no trace,
 * it is with the thread that did the unmapping.
 */
#include <linux/mm.h>
#include <linux/sched/clock.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "thread.h"
#include "unmap.h"

/* Of all lists. perf_thread::lock is held for too long to be taken under mmap_lock. */
static DEFINE_SPINLOCK(perf_unmapped_lock);

static struct perf_thread *first_trace(struct task_struct *task)
{
	struct perf_thread *t = NULL;

	while ((t = perf_thread_next(task, t)) && !t->set->nr_aux_pages)
		;
	return t;
}

static struct perf_thread *keeper(struct task_struct *task)
{
	struct task_struct *leader = NULL;
	struct perf_thread *t;

	scoped_guard(rcu) {
		if (pid_alive(task))
			leader = get_task_struct(READ_ONCE(task->group_leader));
	}
	if (!leader)
		return NULL;

	t = first_trace(leader) ?: first_trace(task);
	put_task_struct(leader);
	return t;
}

static u64 distance(const struct perf_note_unmapped *a, const struct perf_note_unmapped *b)
{
	u64 start = max(a->start, b->start), end = min(a->end, b->end);

	return start - min(start, end);
}

/* A full list widens an entry. That makes a reader doubt more code, but never trust more. */
static void add_unmapped(struct perf_unmapped *list, struct perf_note_unmapped new)
{
	struct perf_note_unmapped *nearest = list->ranges;

	for (unsigned int i = 1; i < list->nr; i++) {
		if (distance(&list->ranges[i], &new) < distance(nearest, &new))
			nearest = &list->ranges[i];
	}
	if (list->nr < ARRAY_SIZE(list->ranges) && (!list->nr || distance(nearest, &new))) {
		list->ranges[list->nr++] = new;
		return;
	}
	nearest->start = min(nearest->start, new.start);
	nearest->end = max(nearest->end, new.end);
	nearest->time = new.time;
}

/* No thread can run the code of @vma any more, and nothing has run in its place yet. */
void perf_thread_unmap(struct vm_area_struct *vma)
{
	struct perf_unmapped *spare = NULL;
	struct perf_thread *t;

	if (!(vma->vm_flags & VM_EXEC) || !vma->vm_file || vma->vm_mm != current->mm)
		return;

	t = keeper(current);
	if (!t)
		return;

	if (!READ_ONCE(t->unmapped))
		spare = kzalloc(sizeof(*spare), GFP_KERNEL_ACCOUNT | __GFP_NOFAIL);

	scoped_guard(spinlock, &perf_unmapped_lock) {
		if (!t->unmapped)
			WRITE_ONCE(t->unmapped, no_free_ptr(spare));
		add_unmapped(t->unmapped, (struct perf_note_unmapped){
			vma->vm_start, vma->vm_end, local_clock()
		});
	}
	kfree(spare);
	perf_thread_put(t);

	/* This thread is the likeliest to run the next code there, and soon. */
	t = first_trace(current);
	if (t) {
		t->needs_time = true;
		perf_thread_catch(t);
		perf_thread_put(t);
	}
}

/* The list that goes with the trace of @task: its own, or if @of_process the one in use. */
void perf_unmapped_copy(struct perf_unmapped *to, struct task_struct *task, bool of_process)
{
	struct perf_thread *t = of_process ? keeper(task) : first_trace(task);

	to->nr = 0;
	if (!t)
		return;

	scoped_guard(spinlock, &perf_unmapped_lock) {
		if (t->unmapped)
			*to = *t->unmapped;
	}
	perf_thread_put(t);
}

void perf_unmapped_forget(struct perf_thread *t)
{
	spin_lock(&perf_unmapped_lock);
	if (t->unmapped)
		t->unmapped->nr = 0;
	spin_unlock(&perf_unmapped_lock);
}
