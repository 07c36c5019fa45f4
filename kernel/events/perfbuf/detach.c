// SPDX-License-Identifier: GPL-2.0
/*
 * Detached events: events that live for as long as a file in perffs.
 *
 * Closing an event's last descriptor ends it, whatever its reference count, so
 * a detached event holds on to its own struct file. Unlinking ends the event
 * even if descriptors remain, and then breaks that loop.
 */
#include <linux/file.h>
#include <linux/task_work.h>

#include "access.h"
#include "account.h"
#include "attach.h"
#include "counter.h"
#include "fs/perffs.h"
#include "object.h"
#include "state.h"
#include "thread/detach.h"

static struct file *detached_reattach(struct perf_buffer *rb, u64 id)
{
	struct perf_event *event, *found = NULL;
	int err;

	guard(mutex)(&rb->held->lock);

	/* The list is newest first. */
	list_for_each_entry(event, &rb->event_list, rb_entry) {
		if (event->detached_file && (!id || event->id == id))
			found = event;
	}
	if (!found)
		return ERR_PTR(-ENOENT);

	err = security_perf_event_write(found);
	return err ? ERR_PTR(err) : get_file(found->detached_file);
}

static void detached_end(struct perf_buffer *rb)
{
	struct perf_held *held = rb->held;
	struct perf_event *event = NULL;
	struct file *file;

	scoped_guard(mutex, &held->lock)
		held->closed = true;

	while ((event = perf_buffer_next_event(rb, event))) {
		scoped_guard(mutex, &held->lock) {
			file = event->detached_file;
			event->detached_file = NULL;
		}

		perf_event_kill(event);
		if (file)
			fput(file);
	}

	perf_buffer_end(rb);
	perf_buffer_put(rb);
}

static void detached_end_task_work(struct callback_head *work)
{
	detached_end(container_of(work, struct perf_held, file.unlink_task_work)->rb);
}

static void detached_end_work(struct work_struct *work)
{
	detached_end(container_of(work, struct perf_held, file.unlink_work)->rb);
}

/* Not under the directory's lock; but before unlink() returns, if there is one. */
static void detached_unlinked(struct perf_buffer *rb)
{
	struct perf_held *held = perf_buffer_get(rb)->held;

	init_task_work(&held->file.unlink_task_work, detached_end_task_work);
	if (!(current->flags & PF_KTHREAD) &&
	    !task_work_add(current, &held->file.unlink_task_work, TWA_RESUME))
		return;

	INIT_WORK(&held->file.unlink_work, detached_end_work);
	schedule_work(&held->file.unlink_work);
}

static const struct perf_buffer_ops detached_ops = {
	.reattach	= detached_reattach,
	.unlinked	= detached_unlinked,
};

static int copy_args(struct perf_event_detach *args, struct perf_event_detach __user *uargs)
{
	u32 size, allowed = PERF_BUFFER_PUBLIC_FLAGS;
	int err;

	if (get_user(size, &uargs->size))
		return -EFAULT;
	if (size < PERF_EVENT_DETACH_SIZE_VER0)
		return -EINVAL;
	if (size > PAGE_SIZE)
		return -E2BIG;

	err = copy_struct_from_user(args, sizeof(*args), uargs, size);
	if (err)
		return err;

	if (args->__reserved)
		return -EINVAL;

	if (args->flags == PERF_DETACH_JOIN)
		return args->data_size || args->aux_size ? -EINVAL : 0;

	if (args->id)
		return -EINVAL;

	if (IS_ENABLED(CONFIG_PERF_THREADS) && args->flags & PERF_DETACH_THREADS) {
		allowed = PERF_DETACH_THREADS | PERF_DETACH_PAGEABLE;
		if (args->path || args->dirfd)
			return -EINVAL;
	}

	if (args->flags & ~allowed ||
	    !PAGE_ALIGNED(args->data_size) || !PAGE_ALIGNED(args->aux_size))
		return -EINVAL;

	return max(args->data_size, args->aux_size) > PERF_BUFFER_MAX_SIZE ? -E2BIG : 0;
}

static int detach_into(struct file *file, struct perf_buffer *rb, u64 id)
{
	struct perf_event *event = file->private_data;
	struct perf_held *held = rb->held;
	int err;

	scoped_guard(mutex, &held->lock)
		err = perf_account_add_event(&held->account);
	if (err)
		return err;

	err = perf_event_attach_twin(event, rb, id);

	/* Or the creator's PR_TASK_PERF_EVENTS_DISABLE would still reach it. */
	if (!err)
		perf_remove_from_owner(event);

	guard(mutex)(&held->lock);

	/* If the buffer is closed by now, the event is being ended. */
	if (err)
		perf_account_del_event(&held->account);
	else if (!held->closed)
		event->detached_file = get_file(file);

	return err;
}

static int create_buffer(struct file *file, const struct perf_event_detach *args)
{
	struct perf_event *event = file->private_data;
	struct perf_buffer_params params = {
		.nr_pages	= args->data_size >> PAGE_SHIFT,
		.nr_aux_pages	= args->aux_size >> PAGE_SHIFT,
		.watermark	= event->attr.watermark ? event->attr.wakeup_watermark : 0,
		.flags		= args->flags | PERF_BUFFER_CHARGE_USER,
	};
	struct perf_event_context *ctx;
	struct perf_access access = {};
	struct perf_buffer *rb;
	struct dentry *dentry;
	int err;

	/* There is little such RAM, and the kernel's own logs need it. */
	if (args->flags & PERF_BUFFER_SURVIVE && !perfmon_capable())
		return -EPERM;

	rb = perf_buffer_alloc_for(event, &params);
	if (IS_ERR(rb))
		return PTR_ERR(rb);
	perf_buffer_set_ops(rb, &detached_ops);

	/* Or someone who opens the file at once would keep the event out. */
	ctx = perf_event_ctx_lock(event);
	scoped_guard(mutex, &rb->held->lock) {
		if (!perf_event_is_gone(event))
			perf_access_add_event(&access, event);
		perf_held_raise_access(rb->held, &access);
	}
	perf_event_ctx_unlock(event, ctx);

	/* The name comes first, because attaching cannot be undone. */
	dentry = perffs_create(args->dirfd, u64_to_user_ptr(args->path), rb);
	err = PTR_ERR_OR_ZERO(dentry);
	if (!err) {
		err = detach_into(file, rb, 0);
		if (err)
			perffs_remove(dentry);
		dput(dentry);
	}

	perf_buffer_put(rb);
	return err;
}

static int join_buffer(struct file *file, const struct perf_event_detach *args)
{
	struct perf_buffer *rb = perffs_lookup(args->dirfd, u64_to_user_ptr(args->path));
	int err;

	if (IS_ERR(rb))
		return PTR_ERR(rb);

	/* An event can sample the AUX ring that it shares, so this is reading too. */
	err = rb->held->file.ops == &detached_ops ? perf_buffer_add_reader(rb) : -EPERM;
	if (!err) {
		perf_buffer_del_reader(rb);
		err = detach_into(file, rb, args->id);
	}

	perf_buffer_put(rb);
	return err;
}

/* The file outlives its last descriptor, and so would the signals of O_ASYNC. */
static void end_signals(struct file *file)
{
	struct perf_event *event = file->private_data;

	inode_lock(file_inode(file));
	event->no_fasync = true;
	fasync_helper(-1, file, 0, &event->fasync);
	inode_unlock(file_inode(file));
}

/* PERF_EVENT_IOC_DETACH. No perf lock is held, as it looks up a path. */
int perf_event_detach(struct file *file, struct perf_event_detach __user *uargs)
{
	struct perf_event *event = file->private_data;
	struct perf_event_detach args;
	int err;

	err = copy_args(&args, uargs);
	if (err)
		return err;

	if (perf_event_is_gone(event))
		return -ENODEV;

	/* A task is not to get signals that nobody is there to stop. */
	if (event->attr.sigtrap)
		return -EINVAL;

	/* Attaching checks again. This spares the allocation. */
	if (READ_ONCE(event->rb))
		return -EBUSY;

	if (args.flags & PERF_DETACH_JOIN)
		err = join_buffer(file, &args);
	else if (IS_ENABLED(CONFIG_PERF_THREADS) && args.flags & PERF_DETACH_THREADS)
		err = perf_thread_detach(file, &args);
	else
		err = create_buffer(file, &args);

	if (!err)
		end_signals(file);
	return err;
}
