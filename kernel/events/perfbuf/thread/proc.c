// SPDX-License-Identifier: GPL-2.0
/*
 * /proc/PID/task/TID/perf_buffers: the notes that the thread would leave in a core.
 *
 * They are copied at open(), so the file does not follow the thread into a program
 * that its reader may not trace.
 */
#include <linux/fs.h>
#include <linux/ptrace.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "../account.h"
#include "../object.h"
#include "thread.h"

struct perf_thread_file {
	struct perf_account	account;
	struct pid		*pid;
	void			*bytes;
	size_t			size;
};

static bool write_to_file(void *data, const void *bytes, size_t size)
{
	struct perf_thread_file *pf = data;

	if (bytes)
		memcpy(pf->bytes + pf->size, bytes, size);
	else
		memset(pf->bytes + pf->size, 0, size);

	pf->size += size;
	return !fatal_signal_pending(current);
}

static int copy_notes(struct perf_thread_file *pf, struct task_struct *task,
		      struct pid_namespace *ns)
{
	struct perf_notes notes;
	int err;

	if (!ptrace_may_access(task, PTRACE_MODE_ATTACH_FSCREDS))
		return -EACCES;

	perf_notes_init(&notes);
	err = perf_notes_add(&notes, task, ns, false) ?:
	      perf_account_realloc(&pf->account, &pf->bytes, perf_notes_fit(&notes, SSIZE_MAX));
	if (!err && !perf_notes_write(&notes, write_to_file, pf))
		err = -EINTR;

	perf_notes_free(&notes);
	return err;
}

int perf_thread_file_open(struct file *file, struct task_struct *task, struct pid_namespace *ns)
{
	struct perf_thread_file *pf = kzalloc(sizeof(*pf), GFP_KERNEL_ACCOUNT);
	int err;

	if (!pf)
		return -ENOMEM;

	perf_account_open(&pf->account, PERF_PAYER_READER);
	pf->pid = get_task_pid(task, PIDTYPE_PID);
	file->private_data = pf;

	err = down_read_killable(&task->signal->exec_update_lock);
	if (!err) {
		err = copy_notes(pf, task, ns);
		up_read(&task->signal->exec_update_lock);
	}

	if (err)
		perf_thread_file_release(file_inode(file), file);
	return err;
}

ssize_t perf_thread_file_read(struct file *file, char __user *buf, size_t size, loff_t *pos)
{
	struct perf_thread_file *pf = file->private_data;

	return simple_read_from_buffer(buf, size, pos, pf->bytes, pf->size);
}

long perf_thread_file_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct perf_thread_file *pf = file->private_data;
	struct task_struct *task;
	int ret;

	if (cmd != PERF_THREAD_IOC_END)
		return -ENOTTY;

	task = get_pid_task(pf->pid, PIDTYPE_PID);
	if (!task)
		return -ESRCH;

	ret = down_read_killable(&task->signal->exec_update_lock);
	if (!ret) {
		ret = ptrace_may_access(task, PTRACE_MODE_ATTACH_FSCREDS) ?
		      perf_thread_end_all(task) : -EACCES;
		up_read(&task->signal->exec_update_lock);
	}
	put_task_struct(task);
	return ret;
}

int perf_thread_file_release(struct inode *inode, struct file *file)
{
	struct perf_thread_file *pf = file->private_data;

	put_pid(pf->pid);
	kvfree(pf->bytes);
	perf_account_close(&pf->account);
	kfree(pf);
	return 0;
}
