// SPDX-License-Identifier: GPL-2.0
/*
 * The buffers of threads as ELF notes: for a core dump, or for a live reader.
 *
 * The size of a core's notes is needed long before they are written, so the
 * buffers are chosen first. One that cannot be copied after all keeps its space.
 */
#include <linux/elf.h>
#include <linux/ptrace.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "../access.h"
#include "../clock.h"
#include "../desc.h"
#include "../object.h"
#include "../snapshot.h"
#include "shmem.h"
#include "signal.h"
#include "thread.h"
#include "unmap.h"

struct perf_note_header {
	struct elf32_note	note;		/* the same in both classes */
	char			name[ALIGN(sizeof(PERF_NOTE_NAME), 4)];
};

#define MISSING_NOTE_SIZE	(sizeof(struct perf_note_header) + sizeof(struct perf_note_missing))

struct perf_note {
	struct list_head	entry;
	struct perf_thread	*t;
	pid_t			pid;
	pid_t			tid;
	u32			missing;	/* the reason, or 0 */
	struct perf_handled	*fault;		/* of which it has the trace; or NULL */
	struct perf_unmapped	*unmapped;	/* in the place of an image; or NULL */
};

/* The hardware's position is known only while it rests. */
static void copy_pinned(struct perf_thread *t, void *image)
{
	struct perf_held *held = t->rb->held;
	bool gap = has_aux(t->event) && !t->event->attr.exclude_kernel;

	if (gap)
		perf_desc_set_state(held, PERF_BUFFER_STATE_SNAPSHOT, 0, true);
	else if (has_aux(t->event))
		perf_thread_catch(t);

	if (has_aux(t->event))
		perf_event_suspend(t->event, true);
	perf_buffer_copy_rings(t->rb, image);
	perf_thread_resume(t);

	if (gap)
		perf_desc_set_state(held, 0, PERF_BUFFER_STATE_SNAPSHOT, true);

	perf_desc_refresh(held);
	guard(mutex)(&held->lock);
	perf_desc_copy(held, image);
}

/* Returns the reason why there is nothing to copy, or 0. */
static u32 why_missing(struct perf_thread *t)
{
	lockdep_assert_held(&t->lock);

	if (!t->event)
		return PERF_MISSING_UNREADABLE;
	if (security_perf_event_read(t->event))
		return PERF_MISSING_PRIVILEGED;
	if (t->rb || t->unpinned)
		return 0;
	return t->untraced ? PERF_MISSING_LIMIT : PERF_MISSING_NOT_RUN;
}

static u32 __copy_image(struct perf_note *note, void *image)
{
	struct perf_buffer_control *control = image + PERF_BUFFER_CONTROL_OFFSET;
	struct perf_thread *t = note->t;
	struct perf_thread_set *set = t->set;
	struct perf_thread_desc *desc = image + perf_thread_desc_offset(set);
	struct perf_event *event = t->event;
	unsigned int wall_seen = 0;

	if (t->rb)
		copy_pinned(t, image);
	else if (!IS_ENABLED(CONFIG_PERF_THREADS_PAGEABLE) || perf_thread_copy_unpinned(t, image))
		return PERF_MISSING_UNREADABLE;

	/* The event also counts what it dropped while it had no buffer. */
	control->data_dropped = atomic64_read(&event->lost_samples);

	if (note->fault) {
		perf_handled_to_image(t, note->fault, image);
	} else if (t->stopped_at) {
		control->state |= PERF_BUFFER_STATE_STOPPED;
		perf_thread_add_gap(&desc->head.gaps, t->stopped_at, 0, PERF_BUFFER_STATE_STOPPED);
	}

	if (event->pmu->aux_scrub && event->attr.exclude_kernel)
		event->pmu->aux_scrub(image + ((1UL + set->nr_pages) << PAGE_SHIFT),
				      (size_t)set->nr_aux_pages << PAGE_SHIFT);

	/* The clock may have been set since an unpinned buffer was last refreshed. */
	perf_wall_clock_copy(&desc->wall, desc->head.clock.clockid, &wall_seen);

	desc->head.buffer.pid = note->pid;
	desc->head.buffer.tid = note->tid;
	desc->thread.flags = (set->pageable ? PERF_DESC_THREAD_PAGEABLE : 0) |
			     (t->rb ? PERF_DESC_THREAD_PINNED : 0);
	desc->thread.untraced = atomic64_read(&set->untraced);
	desc->thread.unpinned = t->nr_unpinned;
	get_task_comm(desc->thread.comm, t->task);
	return 0;
}

static u32 copy_image(struct perf_note *note, void *image, struct perf_note_fault *fault)
{
	u32 missing;

	if (!image || mutex_lock_killable(&note->t->lock))
		return PERF_MISSING_UNREADABLE;

	/* If the event has been ended, the fault has gone with it. */
	missing = why_missing(note->t) ?: __copy_image(note, image);
	if (!missing && note->fault)
		*fault = note->fault->note;
	mutex_unlock(&note->t->lock);
	return missing;
}

/**
 * perf_notes_init - start an empty list of notes
 * @notes: The list, to end with perf_notes_free().
 */
void perf_notes_init(struct perf_notes *notes)
{
	*notes = (struct perf_notes){};
	INIT_LIST_HEAD(&notes->list);
}

/* Whoever may ptrace a thread sees its trace of user mode, whoever has started that. */
static bool may_see(struct perf_thread_set *set, struct task_struct *task)
{
	return !perf_thread_why_not_in_core(set) || uid_eq(set->owner, task_cred_xxx(task, euid)) ||
	       perf_thread_is_callers(set);
}

static u32 why_not_read(struct perf_thread_set *set, bool core)
{
	u32 reason = perf_thread_why_not_in_core(set);

	if (core || !reason)
		return reason;
	return reason == PERF_MISSING_PRIVILEGED && perf_access_check(&set->access) ? reason : 0;
}

/* A core has no way to return an error, and is not to omit a thread in silence. */
static gfp_t note_gfp(bool core)
{
	return GFP_KERNEL | (core ? __GFP_NOFAIL : 0);
}

static struct perf_note *add_note(struct perf_notes *notes, const struct perf_note *like, bool core)
{
	struct perf_note *note = kmemdup(like, sizeof(*like), note_gfp(core));

	if (note) {
		perf_thread_get(note->t);
		list_add_tail(&note->entry, &notes->list);
	}
	return note;
}

/* A core has the list once, and before the traces, which must not be read without it. */
static int add_unmapped(struct perf_notes *notes, const struct perf_note *of_trace, bool core)
{
	struct perf_unmapped *list __free(kfree) = kmalloc(sizeof(*list), note_gfp(core));
	struct perf_note *note;

	if (!list)
		return -ENOMEM;

	perf_unmapped_copy(list, of_trace->t->task, !core);
	if (!list->nr)
		return 0;

	note = add_note(notes, of_trace, core);
	if (!note)
		return -ENOMEM;

	note->unmapped = no_free_ptr(list);
	list_move(&note->entry, &notes->list);
	return 0;
}

/*
 * All threads wait for the dump, so these do not change. Those that a thread is done with are
 * of interest only if it is the one that has died.
 */
static void add_faults(struct perf_notes *notes, const struct perf_note *of_buffer)
{
	struct perf_thread *t = of_buffer->t;
	unsigned long sp = user_stack_pointer(task_pt_regs(t->task));
	bool on_alt_stack = sp - t->task->sas_ss_sp < t->task->sas_ss_size;

	for (unsigned int i = 0; i < t->nr_handled; i++) {
		struct perf_handled *fault = t->handled[i];
		bool live = perf_handled_is_live(fault, sp, on_alt_stack);

		fault->note.image_offset = sizeof(fault->note);
		fault->note.flags = live ? PERF_NOTE_FAULT_IN_HANDLER : 0;
		fault->note.age = ktime_get_ns() - fault->time;
		if (live || t->task == current)
			add_note(notes, of_buffer, true)->fault = fault;
	}
}

/**
 * perf_notes_add - choose the buffers of a thread
 * @notes: The list.
 * @task: The thread. The current task is dumping it, or may ptrace it.
 * @ns: The pid namespace of whoever will read the notes.
 * @core: The notes go into a core.
 *
 * Return: 0, or -ENOMEM or -EINTR with some of them left out.
 */
int perf_notes_add(struct perf_notes *notes, struct task_struct *task, struct pid_namespace *ns,
		   bool core)
{
	struct perf_thread *t = NULL;
	int err = 0;

	while (!err && (t = perf_thread_next(task, t))) {
		struct perf_note note = {
			.t = t, .pid = task_tgid_nr_ns(task, ns), .tid = task_pid_nr_ns(task, ns)
		};

		if (!core && !may_see(t->set, task))
			continue;

		err = mutex_lock_killable(&t->lock);
		if (err)
			break;
		note.missing = why_not_read(t->set, core) ?: why_missing(t);
		err = add_note(notes, &note, core) ? 0 : -ENOMEM;
		if (!err && !note.missing && t->set->nr_aux_pages)
			err = add_unmapped(notes, &note, core);
		if (core && !note.missing)
			add_faults(notes, &note);
		mutex_unlock(&t->lock);
	}
	if (err)
		perf_thread_put(t);
	return err;
}

static size_t note_size(struct perf_note *note)
{
	size_t size = sizeof(struct perf_note_header);

	if (note->missing)
		return MISSING_NOTE_SIZE;
	if (note->unmapped)
		return size + note->unmapped->nr * sizeof(*note->unmapped->ranges);
	if (note->fault)
		size += sizeof(struct perf_note_fault);
	return size + perf_thread_image_size(note->t->set);
}

/**
 * perf_notes_fit - decide which images there is room for
 * @notes: The list, in which those that were added first have priority.
 * @room: The most bytes that the notes may take.
 *
 * Return: The bytes that they will take.
 */
size_t perf_notes_fit(struct perf_notes *notes, size_t room)
{
	size_t size = list_count_nodes(&notes->list) * MISSING_NOTE_SIZE;
	struct perf_note *note;

	if (size > room)
		return 0;

	list_for_each_entry(note, &notes->list, entry) {
		size_t extra = note_size(note) - MISSING_NOTE_SIZE;

		if (extra > room - size) {
			note->missing = PERF_MISSING_CORE_SIZE;
			continue;
		}
		size += extra;
		notes->largest = max(notes->largest, note_size(note));
	}

	notes->size = size;
	return size;
}

static bool write_note(struct perf_note *note, void *image,
		       bool (*write)(void *data, const void *bytes, size_t size), void *data)
{
	struct perf_note_missing missing = { note->tid, note->missing, note->t->set->id };
	struct perf_note_header header = { .name = PERF_NOTE_NAME };
	size_t size = note_size(note) - sizeof(header), lead = 0;
	struct perf_note_fault fault;
	const void *first = NULL;

	if (!missing.reason && !note->unmapped)
		missing.reason = copy_image(note, image, &fault);

	header.note = (struct elf32_note){ sizeof(PERF_NOTE_NAME), size, PERF_NOTE_BUFFER };
	if (missing.reason) {
		header.note.n_type = PERF_NOTE_MISSING;
		first = &missing;
		lead = sizeof(missing);
		image = NULL;
	} else if (note->unmapped) {
		header.note.n_type = PERF_NOTE_UNMAPPED;
		image = note->unmapped->ranges;
	} else if (note->fault) {
		header.note.n_type = PERF_NOTE_FAULT;
		first = &fault;
		lead = sizeof(fault);
	}
	return write(data, &header, sizeof(header)) && (!lead || write(data, first, lead)) &&
	       write(data, image, size - lead);
}

/**
 * perf_notes_write - copy the buffers, and write their notes
 * @notes: The list, after perf_notes_fit().
 * @write: Takes each piece, with no lock held; NULL stands for zeros. It returns
 *	false to give up.
 * @data: For @write.
 *
 * Return: Whether @write took them all.
 */
bool perf_notes_write(struct perf_notes *notes,
		      bool (*write)(void *data, const void *bytes, size_t size), void *data)
{
	void *image __free(kvfree) = NULL;
	struct perf_note *note;

	if (!notes->size)
		return true;

	/* Not charged: a process often crashes because its cgroup is full. */
	if (notes->largest)
		image = __vmalloc(notes->largest, GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN);

	list_for_each_entry(note, &notes->list, entry) {
		if (!write_note(note, image, write, data))
			return false;
	}
	return true;
}

/**
 * perf_notes_free - end a list of notes
 * @notes: The list.
 */
void perf_notes_free(struct perf_notes *notes)
{
	struct perf_note *note, *next;

	list_for_each_entry_safe(note, next, &notes->list, entry) {
		perf_thread_put(note->t);
		kfree(note->unmapped);
		kfree(note);
	}
}
