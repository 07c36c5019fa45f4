// SPDX-License-Identifier: GPL-2.0
/*
 * A buffer's file in perffs.
 *
 * mmap() gives the live image. read() gives a consistent copy of it, so that cp
 * works, or, after PERF_BUFFER_IOC_STREAM, records.
 */
#include <linux/file.h>
#include <linux/mm.h>
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/uio.h>

#include "../access.h"
#include "../account.h"
#include "../desc.h"
#include "../freeze.h"
#include "../flush.h"
#include "../object.h"
#include "../read.h"
#include "../snapshot.h"
#include "../state.h"
#include "../write.h"
#include "file.h"

struct perffs_file {
	struct perf_buffer		*rb;
	atomic64_t			cursor;		/* for poll() */
	bool				may_pause;

	struct mutex			mutex;		/* the rest */
	struct perf_account		account;
	void				*image;
	size_t				image_size;
	struct perf_buffer_reader	*reader;
	const struct perf_event_header	*pending;	/* did not fit the last read() */
};

/*
 * An inode has a reference on its buffer while that has a name or an open file,
 * and no longer: anyone can hold an inode, with O_PATH.
 */
static struct perf_buffer *perffs_use_buffer(struct inode *inode)
{
	struct perf_buffer *rb;

	spin_lock(&inode->i_lock);
	rb = inode->i_private;
	if (rb)
		rb->held->file.users++;
	spin_unlock(&inode->i_lock);
	return rb;
}

void perffs_unuse_buffer(struct inode *inode)
{
	struct perf_buffer *rb = inode->i_private;

	scoped_guard(spinlock, &inode->i_lock) {
		if (--rb->held->file.users)
			return;
		inode->i_private = NULL;
	}
	perf_buffer_put(rb);
}

/* Returns a new reference, or ERR_PTR(-ENOENT). */
struct perf_buffer *perffs_get_buffer(struct inode *inode)
{
	struct perf_buffer *rb;

	spin_lock(&inode->i_lock);
	rb = inode->i_private ? perf_buffer_get(inode->i_private) : ERR_PTR(-ENOENT);
	spin_unlock(&inode->i_lock);
	return rb;
}

static int perffs_open(struct inode *inode, struct file *file)
{
	struct perf_buffer *rb = perffs_use_buffer(inode);
	struct perffs_file *pf;
	int err;

	if (!rb)
		return -ENOENT;

	pf = kzalloc(sizeof(*pf), GFP_KERNEL_ACCOUNT);
	err = pf ? perf_buffer_add_reader(rb) : -ENOMEM;
	if (err) {
		kfree(pf);
		perffs_unuse_buffer(inode);
		return err;
	}

	pf->rb = rb;
	/* Whoever could stop the buffer may as well interrupt it. */
	pf->may_pause = rb_has_aux(rb) && !rb->held->rescued && !file_permission(file, MAY_WRITE);
	mutex_init(&pf->mutex);
	perf_account_open(&pf->account, PERF_PAYER_READER);
	file->private_data = pf;

	perf_desc_refresh(rb->held);
	return 0;
}

static int perffs_release(struct inode *inode, struct file *file)
{
	struct perffs_file *pf = file->private_data;

	perf_buffer_del_reader(pf->rb);
	perf_buffer_reader_close(pf->reader);
	kvfree(pf->image);
	perf_account_close(&pf->account);
	kfree(pf);
	perffs_unuse_buffer(inode);
	return 0;
}

/*
 * The mapping holds the file, and so the pages. It is of page frames, because a
 * page has just one ->mapping and would let a reader pin what others pay for.
 */
static int perffs_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct perffs_file *pf = file->private_data;
	unsigned long pgoff = vma->vm_pgoff, pages, addr;
	int err;

	/* Not VM_SHARED, which a file that is not open for writing never gets. */
	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;

	if (vma->vm_flags & VM_WRITE)
		return -EACCES;

	guard(mutex)(&pf->rb->held->lock);

	pages = perf_image_size(pf->rb) >> PAGE_SHIFT;
	if (pgoff >= pages || vma_pages(vma) > pages - pgoff)
		return -EINVAL;

	vm_flags_clear(vma, VM_MAYWRITE);

	for (addr = vma->vm_start; addr < vma->vm_end; addr += PAGE_SIZE) {
		err = remap_pfn_range(vma, addr, page_to_pfn(perf_buffer_page(pf->rb, pgoff++)),
				      PAGE_SIZE, vma->vm_page_prot);
		if (err)
			return err;
		cond_resched();
	}
	return 0;
}

/* Changes nothing that a second call would see, as epoll makes several. */
static __poll_t perffs_ready(struct perffs_file *pf)
{
	__poll_t events = 0;

	perf_buffer_arm(pf->rb->held);

	if (perf_buffer_state(pf->rb) & PERF_BUFFER_STATE_ENDED)
		events = EPOLLHUP;

	smp_rmb(); /* matches perf_buffer_end() */
	if (perf_held_head(pf->rb) != atomic64_read(&pf->cursor))
		events |= EPOLLIN | EPOLLRDNORM;

	return events;
}

static __poll_t perffs_poll(struct file *file, poll_table *wait)
{
	struct perffs_file *pf = file->private_data;

	poll_wait(file, &pf->rb->held->wakeup.waitq, wait);
	return perffs_ready(pf);
}

static ssize_t read_image(struct perffs_file *pf, struct kiocb *iocb, struct iov_iter *to)
{
	size_t copied;

	if (!iocb->ki_pos || (!pf->image && iocb->ki_pos < perf_image_size(pf->rb))) {
		ssize_t size = perf_buffer_snapshot(pf->rb, pf->may_pause, &pf->account,
						    &pf->image);

		if (size < 0)
			return size;
		pf->image_size = size;
	}

	if (!pf->image || iocb->ki_pos >= pf->image_size)
		return perf_account_realloc(&pf->account, &pf->image, 0);

	/* No copy may be asked for more than INT_MAX, which an image can have. */
	copied = copy_to_iter(pf->image + iocb->ki_pos,
			      min_t(size_t, pf->image_size - iocb->ki_pos, iov_iter_count(to)), to);
	iocb->ki_pos += copied;
	return copied ?: -EFAULT;
}

/* Returns 0 if there are none. */
static ssize_t read_records(struct perffs_file *pf, struct iov_iter *to)
{
	const struct perf_event_header *record;
	ssize_t done = 0, err = 0;

	while (!err) {
		record = pf->pending ?: perf_buffer_reader_next(pf->reader);
		if (IS_ERR_OR_NULL(record)) {
			err = PTR_ERR_OR_ZERO(record);
			break;
		}

		pf->pending = record;
		if (record->size > iov_iter_count(to)) {
			err = -EMSGSIZE;
		} else if (!copy_to_iter_full(record, record->size, to)) {
			err = -EFAULT;
		} else {
			done += record->size;
			pf->pending = NULL;
		}
		cond_resched();
	}

	/* No head is odd, so a pending record keeps the file readable. */
	atomic64_set(&pf->cursor, perf_buffer_reader_position(pf->reader) + !!pf->pending);
	return done ?: err;
}

static ssize_t perffs_read_iter(struct kiocb *iocb, struct iov_iter *to)
{
	struct perffs_file *pf = iocb->ki_filp->private_data;
	ssize_t ret;
	bool ended;

	if (!iov_iter_count(to))
		return 0;

	for (;;) {
		ended = perffs_ready(pf) & EPOLLHUP;

		scoped_cond_guard(mutex_intr, return -ERESTARTSYS, &pf->mutex) {
			if (!pf->reader)
				return read_image(pf, iocb, to);
			ret = read_records(pf, to);
		}
		if (ret || ended)
			return ret;

		if (iocb->ki_filp->f_flags & O_NONBLOCK)
			return -EAGAIN;

		if (wait_event_interruptible(pf->rb->held->wakeup.waitq, perffs_ready(pf)))
			return -ERESTARTSYS;
	}
}

static loff_t perffs_llseek(struct file *file, loff_t offset, int whence)
{
	struct perffs_file *pf = file->private_data;

	if (READ_ONCE(pf->reader))
		return -ESPIPE;

	return fixed_size_llseek(file, offset, whence, perf_image_size(pf->rb));
}

static int perffs_stream(struct perffs_file *pf)
{
	struct perf_buffer_reader *reader;

	guard(mutex)(&pf->mutex);

	if (pf->reader)
		return 0;

	reader = perf_buffer_reader_open(pf->rb);
	if (IS_ERR(reader))
		return PTR_ERR(reader);

	perf_account_realloc(&pf->account, &pf->image, 0);
	atomic64_set(&pf->cursor, 0);
	WRITE_ONCE(pf->reader, reader);
	return 0;
}

static int perffs_set_stopped(struct perf_buffer *rb, bool stop)
{
	const struct perf_buffer_ops *ops = rb->held->file.ops;
	u32 bit = PERF_BUFFER_STATE_STOPPED;
	struct perf_event *event = NULL;
	int err = 0;

	scoped_guard(mutex, &rb->held->state_mutex) {
		while ((event = perf_buffer_next_event(rb, event)))
			err = err ?: security_perf_event_write(event);
	}
	if (err)
		return err;

	if (!stop)
		perf_buffer_rearm(rb);

	if (ops && ops->set_stopped)
		return ops->set_stopped(rb, stop);

	perf_buffer_set_state(rb, stop ? bit : 0, stop ? 0 : bit);
	return 0;
}

static int perffs_reattach(struct perf_buffer *rb, u64 id)
{
	const struct perf_buffer_ops *ops = rb->held->file.ops;
	struct file *file;
	int fd;

	if (!ops || !ops->reattach)
		return -EOPNOTSUPP;

	file = ops->reattach(rb, id);
	if (IS_ERR(file))
		return PTR_ERR(file);

	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		fput(file);
	else
		fd_install(fd, file);
	return fd;
}

static int perffs_forget(struct perf_held *held)
{
	if (!held->rescued)
		return -EINVAL;

	WRITE_ONCE(held->control->keep, 0);
	perf_flush_control(held);
	return 0;
}

static long perffs_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct perffs_file *pf = file->private_data;
	bool writable = file->f_mode & FMODE_WRITE;
	u64 value;

	switch (cmd) {
	case PERF_BUFFER_IOC_SET_CURSOR:
		if (copy_from_user(&value, (void __user *)arg, sizeof(value)))
			return -EFAULT;
		atomic64_set(&pf->cursor, value);
		return 0;

	case PERF_BUFFER_IOC_STREAM:
		return perffs_stream(pf);

	case PERF_BUFFER_IOC_STOP:
	case PERF_BUFFER_IOC_START:
		return writable ? perffs_set_stopped(pf->rb, cmd == PERF_BUFFER_IOC_STOP) : -EBADF;

	case PERF_BUFFER_IOC_REATTACH:
		if (copy_from_user(&value, (void __user *)arg, sizeof(value)))
			return -EFAULT;
		return writable ? perffs_reattach(pf->rb, value) : -EBADF;

	case PERF_BUFFER_IOC_FORGET:
		return writable ? perffs_forget(pf->rb->held) : -EBADF;
	}

	return -ENOTTY;
}

const struct file_operations perffs_file_fops = {
	.open		= perffs_open,
	.release	= perffs_release,
	.mmap		= perffs_mmap,
	.poll		= perffs_poll,
	.read_iter	= perffs_read_iter,
	.splice_read	= copy_splice_read,
	.llseek		= perffs_llseek,
	.unlocked_ioctl	= perffs_ioctl,
	.compat_ioctl	= compat_ptr_ioctl,
};

/* The descriptor grows without the inode's knowledge. */
static int perffs_getattr(struct mnt_idmap *idmap, const struct path *path, struct kstat *stat,
			  u32 request_mask, unsigned int flags)
{
	struct inode *inode = d_inode(path->dentry);
	struct perf_buffer *rb = perffs_get_buffer(inode);

	generic_fillattr(idmap, request_mask, inode, stat);
	stat->size = IS_ERR(rb) ? 0 : perf_image_size(rb);
	stat->blocks = stat->size >> 9;
	perf_buffer_put(rb);
	return 0;
}

static int perffs_setattr(struct mnt_idmap *idmap, struct dentry *dentry, struct iattr *attr)
{
	return attr->ia_valid & ATTR_SIZE ? -EPERM : simple_setattr(idmap, dentry, attr);
}

const struct inode_operations perffs_file_iops = {
	.getattr	= perffs_getattr,
	.setattr	= perffs_setattr,
};
