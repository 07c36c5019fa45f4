/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The perf buffers of threads, for signals, munmap(), core dumps and /proc.
 */
#ifndef _LINUX_PERF_THREAD_H
#define _LINUX_PERF_THREAD_H

#include <linux/types.h>

struct coredump_params;
struct file;
struct inode;
struct ksignal;
struct pid_namespace;
struct task_struct;
struct vm_area_struct;

struct perf_notes {
	struct list_head	list;
	size_t			size;
	size_t			largest;
};

#ifdef CONFIG_PERF_THREADS
void perf_notes_init(struct perf_notes *notes);
int perf_notes_add(struct perf_notes *notes, struct task_struct *task, struct pid_namespace *ns,
		   bool core);
size_t perf_notes_fit(struct perf_notes *notes, size_t room);
bool perf_notes_write(struct perf_notes *notes,
		      bool (*write)(void *data, const void *bytes, size_t size), void *data);
void perf_notes_free(struct perf_notes *notes);

size_t perf_core_notes_size(struct perf_notes *notes, struct coredump_params *cprm, u64 others,
			    u64 max_offset);
bool perf_core_notes_write(struct perf_notes *notes, struct coredump_params *cprm);

int perf_thread_file_open(struct file *file, struct task_struct *task, struct pid_namespace *ns);
ssize_t perf_thread_file_read(struct file *file, char __user *buf, size_t size, loff_t *pos);
long perf_thread_file_ioctl(struct file *file, unsigned int cmd, unsigned long arg);
int perf_thread_file_release(struct inode *inode, struct file *file);

void perf_thread_signal(const struct ksignal *ksig);
void perf_thread_unmap(struct vm_area_struct *vma);
#else
static inline void perf_thread_signal(const struct ksignal *ksig) { }
static inline void perf_thread_unmap(struct vm_area_struct *vma) { }
static inline void perf_notes_init(struct perf_notes *notes) { }
static inline void perf_notes_free(struct perf_notes *notes) { }

static inline size_t perf_core_notes_size(struct perf_notes *notes, struct coredump_params *cprm,
					  u64 others, u64 max_offset)
{
	return 0;
}

static inline bool perf_core_notes_write(struct perf_notes *notes, struct coredump_params *cprm)
{
	return true;
}
#endif

#endif /* _LINUX_PERF_THREAD_H */
