// SPDX-License-Identifier: GPL-2.0
/*
 * The buffers of threads as ELF notes: for a core dump, or for a live reader.
 *
 * The size of a core's notes is needed long before they are written, so the
 * buffers are chosen first. One that cannot be copied after all keeps its space.
 */
#include <linux/elf.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "../access.h"
#include "../clock.h"
#include "../desc.h"
#include "../object.h"
#include "../snapshot.h"
#include "shmem.h"
#include "thread.h"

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
	perf_event_suspend(t->event, false);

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

	if (event->pmu->aux_scrub && event->attr.exclude_kernel)
		event->pmu->aux_scrub(image + ((1UL + set->nr_pages) << PAGE_SHIFT),
				      (size_t)set->nr_aux_pages << PAGE_SHIFT);

	/* The event also counts what it dropped while it had no buffer. */
	control->data_dropped = atomic64_read(&event->lost_samples);

	/* The clock may have been set since an unpinned buffer was last refreshed. */
	perf_wall_clock_copy(&desc->wall, desc->head.clock.clockid, &wall_seen);

	desc->head.buffer.pid = note->pid;
	desc->head.buffer.tid = note->tid;
	desc->thread.flags = (set->pool ? PERF_DESC_THREAD_PAGEABLE : 0) |
			     (t->rb ? PERF_DESC_THREAD_PINNED : 0);
	desc->thread.untraced = atomic64_read(&set->untraced);
	desc->thread.unpinned = t->nr_unpinned;
	get_task_comm(desc->thread.comm, t->task);
	return 0;
}

static u32 copy_image(struct perf_note *note, void *image)
{
	u32 missing;

	if (!image || mutex_lock_killable(&note->t->lock))
		return PERF_MISSING_UNREADABLE;

	missing = why_missing(note->t) ?: __copy_image(note, image);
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

/*
 * A core belongs to the user that the process runs as, and is often passed on. It
 * takes only that user's events, and nothing about the kernel.
 */
static bool may_see(struct perf_thread_set *set, struct task_struct *task, bool core)
{
	if (core)
		return uid_eq(set->owner, current_fsuid());

	return uid_eq(set->owner, task_cred_xxx(task, euid)) ||
	       uid_eq(set->owner, current_euid()) ||
	       ns_capable_noaudit(&init_user_ns, CAP_PERFMON) ||
	       ns_capable_noaudit(&init_user_ns, CAP_SYS_ADMIN);
}

static bool may_read(struct perf_thread_set *set, bool core)
{
	static const struct perf_access none;

	return !perf_access_exceeds(&set->access, &none) ||
	       (!core && !perf_access_check(&set->access));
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
	struct perf_note *note;

	while ((t = perf_thread_next(task, t))) {
		if (!may_see(t->set, task, core))
			continue;

		/* A core has no way to return an error, and is not to omit a thread in silence. */
		note = kzalloc(sizeof(*note), GFP_KERNEL | (core ? __GFP_NOFAIL : 0));
		if (!note || mutex_lock_killable(&t->lock)) {
			perf_thread_put(t);
			kfree(note);
			return note ? -EINTR : -ENOMEM;
		}
		note->missing = may_read(t->set, core) ? why_missing(t) : PERF_MISSING_PRIVILEGED;
		mutex_unlock(&t->lock);

		note->t = perf_thread_get(t);
		note->pid = task_tgid_nr_ns(task, ns);
		note->tid = task_pid_nr_ns(task, ns);
		list_add_tail(&note->entry, &notes->list);
	}
	return 0;
}

static size_t note_size(struct perf_note *note)
{
	return note->missing ? MISSING_NOTE_SIZE :
	       sizeof(struct perf_note_header) + perf_thread_image_size(note->t->set);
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
		struct perf_note_missing missing = { note->tid, note->missing, note->t->set->id };
		struct perf_note_header header = { .name = PERF_NOTE_NAME };
		size_t size = note_size(note) - sizeof(header), used;

		if (!missing.reason)
			missing.reason = copy_image(note, image);

		header.note.n_namesz = sizeof(PERF_NOTE_NAME);
		header.note.n_descsz = size;
		header.note.n_type = missing.reason ? PERF_NOTE_MISSING : PERF_NOTE_BUFFER;

		used = missing.reason ? sizeof(missing) : size;
		if (!write(data, &header, sizeof(header)) ||
		    !write(data, missing.reason ? &missing : image, used) ||
		    !write(data, NULL, size - used))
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
		kfree(note);
	}
}
