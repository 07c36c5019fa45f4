// SPDX-License-Identifier: GPL-2.0
/*
 * The buffers of threads in a core dump.
 *
 * The other threads wait in coredump_task_exit(), and still have their events.
 * Only events of user mode go into a core, so the dumping thread's trace has
 * ended at its last instruction without anyone's stopping it.
 */
#include <linux/coredump.h>
#include <linux/pid_namespace.h>
#include <linux/sched/signal.h>

#include "../object.h"
#include "thread.h"

/* RLIMIT_CORE does not count holes, and stacks and heaps are mostly that. */
static u64 memory_to_write(struct coredump_params *cprm)
{
	u64 anon = 0, touched;
	int i;

	for (i = 0; i < cprm->vma_count; i++) {
		struct core_vma_metadata *vma = &cprm->vma_meta[i];

		if (!vma->file && !(vma->flags & VM_SPECIAL) && vma->start < TASK_SIZE)
			anon += vma->dump_size;
	}

	touched = get_mm_counter_sum(current->mm, MM_ANONPAGES) +
		  get_mm_counter_sum(current->mm, MM_SWAPENTS);

	return cprm->vma_data_size - anon + min(anon, touched << PAGE_SHIFT);
}

static u64 room_below(u64 limit, u64 used)
{
	return limit > used ? limit - used : 0;
}

/**
 * perf_core_notes_size - choose the buffers that go into the current core
 * @notes: An empty list.
 * @cprm: The dump.
 * @others: Its bytes that are neither memory nor these notes.
 * @max_offset: The largest offset that its format can hold.
 *
 * The notes come before the memory, so they take only what that leaves.
 *
 * Return: The size of the notes.
 */
size_t perf_core_notes_size(struct perf_notes *notes, struct coredump_params *cprm, u64 others,
			    u64 max_offset)
{
	struct pid_namespace *ns = task_active_pid_ns(current);
	struct core_thread *ct;

	/* The dumping thread is first. This fails only if it is killed. */
	for (ct = &current->signal->core_state->dumper; ct; ct = ct->next) {
		if (perf_notes_add(notes, ct->task, ns, true))
			break;
	}
	if (list_empty(&notes->list))
		return 0;

	/* The size of the segment of notes is an int, to the kernel and to some readers. */
	return perf_notes_fit(notes, min3(room_below(cprm->limit, others + memory_to_write(cprm)),
					  room_below(max_offset, others + cprm->vma_data_size),
					  room_below(INT_MAX, others)));
}

/* The rings of idle threads are mostly zeros, which can be holes. */
static bool write_to_core(void *cprm, const void *bytes, size_t size)
{
	while (size) {
		size_t len = min(size, PAGE_SIZE);

		if (!bytes || (len == PAGE_SIZE && !memchr_inv(bytes, 0, len)))
			dump_skip(cprm, len);
		else if (!dump_emit(cprm, bytes, len))
			return false;

		if (bytes)
			bytes += len;
		size -= len;
		cond_resched();
	}
	return true;
}

/**
 * perf_core_notes_write - write what perf_core_notes_size() has chosen
 * @notes: The list.
 * @cprm: The dump.
 *
 * Return: Whether the dump can go on.
 */
bool perf_core_notes_write(struct perf_notes *notes, struct coredump_params *cprm)
{
	return perf_notes_write(notes, write_to_core, cprm);
}
