// SPDX-License-Identifier: GPL-2.0
/*
 * A log can be read long after a task has gone from /proc. If the task is older than the log,
 * or than what is left of it, nothing would then tell its name or its maps. So they are
 * recorded at its exit, which is newer than all of its samples.
 */
#include <linux/buildid.h>
#include <linux/mman.h>
#include <linux/sched/signal.h>

#include "object.h"

/* The records of a younger process are about as recent as these would be. */
#define OLD_AGE		NSEC_PER_SEC
/* Preemption is off. All events together may look at so many maps, where a record counts 16. */
#define BUDGET		16384
#define RECORD_COST	16

struct budget {
	u64	task;		/* its start time */
	int	left;
};

static DEFINE_PER_CPU(struct budget, exit_budget);

struct map_record {
	struct perf_event_header	header;
	u32				pid;
	u32				tid;
	u64				start;
	u64				size;
	u64				offset;
	union {
		struct {
			u32		major;
			u32		minor;
			u64		inode;
			u64		generation;
		};
		struct {
			u8		id_size;
			u8		reserved[3];
			u8		id[BUILD_ID_SIZE_MAX];
		};
	};
	u32				prot;
	u32				flags;
	char				path[384];
};

static void put_record(struct perf_event *event, struct perf_event_header *record, u32 type,
		       u16 misc, u16 size)
{
	struct perf_output_handle handle;
	struct perf_sample_data sample;

	perf_event_header__init(record, &sample, type, misc | PERF_RECORD_MISC_AT_EXIT, size,
				event);
	if (perf_output_begin(&handle, &sample, event, record->size))
		return;

	perf_output_copy(&handle, record, size);
	perf_event__output_id_sample(event, &handle, &sample);
	perf_output_end(&handle);
}

static void put_name(struct perf_event *event, u32 pid, u32 tid)
{
	struct perf_record_exit_name record = {
		.pid = pid, .tid = tid, .age = ktime_get_ns() - current->start_time
	};

	strscpy_pad(record.comm, current->comm);
	put_record(event, (void *)&record, PERF_RECORD_COMM, 0, sizeof(record));
}

static u16 identify_file(struct perf_event *event, struct map_record *record,
			 struct vm_area_struct *vma)
{
	const struct inode *inode = file_user_inode(vma->vm_file);
	u32 size;

	if (event->attr.build_id && !build_id_parse_nofault(vma, record->id, &size)) {
		record->id_size = size;
		return PERF_RECORD_MISC_MMAP_BUILD_ID;
	}
	record->major = MAJOR(inode->i_sb->s_dev);
	record->minor = MINOR(inode->i_sb->s_dev);
	record->inode = inode->i_ino;
	record->generation = inode->i_generation;
	return 0;
}

static void put_map(struct perf_event *event, u32 pid, struct vm_area_struct *vma)
{
	struct map_record record = {
		.pid	= pid,
		.tid	= pid,
		.start	= vma->vm_start,
		.size	= vma->vm_end - vma->vm_start,
		.offset	= (u64)vma->vm_pgoff << PAGE_SHIFT,
		.prot	= (vma->vm_flags & VM_READ ? PROT_READ : 0) |
			  (vma->vm_flags & VM_WRITE ? PROT_WRITE : 0) |
			  (vma->vm_flags & VM_EXEC ? PROT_EXEC : 0),
		.flags	= vma->vm_flags & VM_MAYSHARE ? MAP_SHARED : MAP_PRIVATE,
	};
	const char *path = d_path(file_user_path(vma->vm_file), record.path, sizeof(record.path));
	u16 misc = PERF_RECORD_MISC_USER | identify_file(event, &record, vma);
	size_t size;

	if (IS_ERR(path))
		path = "//toolong";
	size = strlen(path) + 1;
	memmove(record.path, path, size);
	memset(record.path + size, 0, sizeof(record.path) - size);

	if (!(vma->vm_flags & VM_EXEC))
		misc |= PERF_RECORD_MISC_MMAP_DATA;
	put_record(event, (void *)&record, PERF_RECORD_MMAP2, misc,
		   offsetof(struct map_record, path) + ALIGN(size, sizeof(u64)));
}

static void put_maps(struct perf_event *event, u32 pid, struct mm_struct *mm)
{
	struct budget *budget = this_cpu_ptr(&exit_budget);
	struct vm_area_struct *vma;

	VMA_ITERATOR(vmi, mm, 0);

	if (budget->task != current->start_time)
		*budget = (struct budget){ current->start_time, BUDGET };

	/* On PREEMPT_RT, d_path() can sleep. */
	if (IS_ENABLED(CONFIG_PREEMPT_RT) || budget->left <= 0 || !mmap_read_trylock(mm))
		return;

	for_each_vma(vmi, vma) {
		if (--budget->left < 0)
			break;
		if (vma->vm_file && (vma->vm_flags & VM_EXEC || event->attr.mmap_data)) {
			put_map(event, pid, vma);
			budget->left -= RECORD_COST;
		}
	}
	mmap_read_unlock(mm);
}

/* @event has just recorded the exit of @task, by these ids. */
void perf_event_describe_exit(struct perf_event *event, struct task_struct *task, u32 pid, u32 tid)
{
	struct perf_buffer *rb = READ_ONCE(perf_output_event(event)->rb);
	u64 start;

	if (!rb || !rb_is_held(rb) || has_own_buffer(event) || task != current ||
	    !(task->flags & PF_EXITING) || !pid)
		return;

	if (event->attr.comm)
		put_name(event, pid, tid);

	start = task->group_leader->start_time;
	if (event->attr.mmap2 && task->mm && !atomic_read(&task->signal->live) &&
	    (start < rb->held->created || ktime_get_ns() - start > OLD_AGE))
		put_maps(event, pid, task->mm);
}
