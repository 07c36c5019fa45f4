// SPDX-License-Identifier: GPL-2.0
/*
 * perffs: names for held buffers. A file is a buffer, a directory is a log.
 *
 * There is one instance, which the kernel keeps mounted, so buffers do not care
 * whether user space has mounted it. A directory belongs either to the kernel,
 * which alone adds and removes its files, or to user space.
 */
#include <linux/fs_context.h>
#include <linux/fsnotify.h>
#include <linux/kobject.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <linux/namei.h>
#include <linux/security.h>
#include <linux/slab.h>
#include <linux/statfs.h>

#include "../account.h"
#include "../object.h"
#include "../roster.h"
#include "../state.h"
#include "../table.h"
#include "file.h"
#include "perffs.h"

static struct vfsmount *perffs_mnt;

/* Serialises the kernel's own changes. Taken before any inode lock. */
static DEFINE_MUTEX(perffs_mutex);

/* For perf_held::file.dentry, which holds no reference. */
static DEFINE_SPINLOCK(perffs_name_lock);

static const struct inode_operations perffs_user_dir_iops;

static const struct inode_operations perffs_kernel_dir_iops = {
	.lookup		= simple_lookup,
};

static struct inode *perffs_new_inode(struct super_block *sb, umode_t mode)
{
	struct inode *inode = new_inode(sb);

	if (!inode)
		return NULL;

	inode->i_ino = get_next_ino();
	inode->i_mode = mode;
	simple_inode_init_ts(inode);

	if (S_ISDIR(mode)) {
		inode->i_op = &perffs_user_dir_iops;
		inode->i_fop = &simple_dir_operations;
		inc_nlink(inode);
	} else {
		inode->i_op = &perffs_file_iops;
		inode->i_fop = &perffs_file_fops;
	}
	return inode;
}

static void perffs_instantiate(struct dentry *dentry, struct inode *inode)
{
	struct inode *dir = d_inode(dentry->d_parent);

	d_make_persistent(dentry, inode);
	if (S_ISDIR(inode->i_mode))
		inc_nlink(dir);
	inode_set_mtime_to_ts(dir, inode_set_ctime_current(dir));
}

/* After a crash there is no filesystem to ask. */
static void perffs_tell_name(struct perf_held *held)
{
	static char buf[PERF_PATH_SIZE];
	const char *path;

	lockdep_assert_held(&perffs_name_lock);

	path = held->file.dentry ? dentry_path_raw(held->file.dentry, buf, sizeof(buf)) : NULL;
	if (IS_ERR(path))
		path = "/unnamed";

	perf_table_set_name(held, path);
	perf_roster_set_name(held, path);
	if (held->source && held->source->set_name)
		held->source->set_name(held, path);
}

static void perffs_set_name(struct perf_buffer *rb, struct dentry *dentry)
{
	spin_lock(&perffs_name_lock);
	rb->held->file.dentry = dentry;
	perffs_tell_name(rb->held);
	spin_unlock(&perffs_name_lock);
}

/* Consumes the inode. */
static int perffs_instantiate_file(struct dentry *dentry, struct inode *inode,
				   struct perf_buffer *rb)
{
	int err;

	scoped_guard(mutex, &rb->held->lock) {
		err = perf_table_prepare(rb->held);
		rb->held->published = !err;
	}
	if (err) {
		iput(inode);
		return err;
	}

	rb->held->file.users = 1;
	inode->i_private = perf_buffer_get(rb);
	perffs_instantiate(dentry, inode);
	perffs_set_name(rb, dentry);
	return 0;
}

static bool is_kernel_dir(struct dentry *dentry)
{
	return d_inode(dentry)->i_op == &perffs_kernel_dir_iops;
}

/* A user's directory pins memory, so it counts like a buffer. */
static int perffs_mknod(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry,
			umode_t mode, dev_t dev)
{
	struct perf_account *account __free(kfree) = NULL;
	struct inode *inode;
	int err;

	if (!S_ISDIR(mode))
		return -EPERM;

	account = kzalloc(sizeof(*account), GFP_KERNEL_ACCOUNT);
	if (!account)
		return -ENOMEM;

	err = perf_account_open(account, PERF_PAYER_CREATOR);
	if (err)
		return err;

	inode = perffs_new_inode(dir->i_sb, mode);
	if (!inode) {
		perf_account_close(account);
		return -ENOMEM;
	}

	inode_init_owner(idmap, inode, dir, mode);
	inode->i_private = no_free_ptr(account);
	perffs_instantiate(dentry, inode);
	return 0;
}

static int perffs_rmdir(struct inode *dir, struct dentry *dentry)
{
	return is_kernel_dir(dentry) ? -EPERM : simple_rmdir(dir, dentry);
}

static int perffs_unlink(struct inode *dir, struct dentry *dentry)
{
	struct perf_buffer *rb = d_inode(dentry)->i_private;

	perffs_set_name(rb, NULL);
	rb->held->file.ops->unlinked(rb);
	perffs_unuse_buffer(d_inode(dentry));
	return simple_unlink(dir, dentry);
}

/* So that a log can appear whole. It never replaces anything. */
static int perffs_rename(struct mnt_idmap *idmap, struct inode *old_dir, struct dentry *old,
			 struct inode *new_dir, struct dentry *new, unsigned int flags)
{
	struct perf_held *held;
	int err;

	if (flags & ~RENAME_NOREPLACE)
		return -EINVAL;

	if (is_kernel_dir(old) || new_dir->i_op != &perffs_user_dir_iops)
		return -EPERM;

	if (d_is_positive(new))
		return -EEXIST;

	err = simple_rename(idmap, old_dir, old, new_dir, new, flags);
	if (err)
		return err;

	d_move(old, new);

	guard(rcu)();
	list_for_each_entry_rcu(held, &perf_buffers, entry) {
		spin_lock(&perffs_name_lock);
		if (held->file.dentry && is_subdir(held->file.dentry, old))
			perffs_tell_name(held);
		spin_unlock(&perffs_name_lock);
	}
	return 0;
}

static const struct inode_operations perffs_user_dir_iops = {
	.lookup		= simple_lookup,
	.mknod		= perffs_mknod,
	.mkdir		= simple_mkdir,
	.rmdir		= perffs_rmdir,
	.unlink		= perffs_unlink,
	.rename		= perffs_rename,
};

static int perffs_mkobj(struct dentry *dentry, umode_t mode, void *rb)
{
	struct inode *inode = perffs_new_inode(dentry->d_sb, mode);

	if (!inode)
		return -ENOMEM;

	inode_init_owner(&nop_mnt_idmap, inode, d_inode(dentry->d_parent), mode);
	return perffs_instantiate_file(dentry, inode, rb);
}

/* Create a file on behalf of the current task. @rb has ops->unlinked(). */
struct dentry *perffs_create(int dirfd, const char __user *name, struct perf_buffer *rb)
{
	umode_t mode = S_IFREG | (0600 & ~current_umask());
	struct dentry *dentry;
	struct path parent;
	int err;

	dentry = start_creating_user_path(dirfd, name, &parent, 0);
	if (IS_ERR(dentry))
		return dentry;

	if (dentry->d_sb != perffs_mnt->mnt_sb)
		err = -EXDEV;
	else if (is_kernel_dir(parent.dentry))
		err = -EPERM;
	else
		err = security_path_mknod(&parent, dentry, mode, 0) ?:
		      vfs_mkobj(dentry, mode, perffs_mkobj, rb);

	if (!err)
		dget(dentry);
	end_creating_path(&parent, dentry);
	return err ? ERR_PTR(err) : dentry;
}

/* Undo that, wherever the file has been renamed to. */
void perffs_remove(struct dentry *dentry)
{
	struct dentry *parent;
	bool moved;

	do {
		parent = dget_parent(dentry);
		inode_lock_nested(d_inode(parent), I_MUTEX_PARENT);

		moved = dentry->d_parent != parent;
		if (!moved && !d_unlinked(dentry))
			vfs_unlink(&nop_mnt_idmap, d_inode(parent), dentry, NULL);

		inode_unlock(d_inode(parent));
		dput(parent);
	} while (moved);
}

/* Get the buffer of a file that the current task may write. */
struct perf_buffer *perffs_lookup(int dirfd, const char __user *name)
{
	struct perf_buffer *rb;
	struct path path;
	int err;

	err = user_path_at(dirfd, name, LOOKUP_FOLLOW, &path);
	if (err)
		return ERR_PTR(err);

	if (path.dentry->d_sb != perffs_mnt->mnt_sb)
		err = -EXDEV;
	else if (d_is_dir(path.dentry))
		err = -EISDIR;
	else if (__mnt_is_readonly(path.mnt))
		err = -EROFS;
	else
		err = path_permission(&path, MAY_WRITE);

	rb = err ? ERR_PTR(err) : perffs_get_buffer(d_inode(path.dentry));
	path_put(&path);
	return rb;
}

/* A CPU that comes late is readable by whoever was given the others. */
static void perffs_follow_sibling(struct dentry *parent, struct inode *inode)
{
	struct dentry *sibling;

	spin_lock(&parent->d_lock);
	hlist_for_each_entry(sibling, &parent->d_children, d_sib) {
		if (simple_positive(sibling) && d_is_reg(sibling)) {
			inode->i_uid = d_inode(sibling)->i_uid;
			inode->i_gid = d_inode(sibling)->i_gid;
			inode->i_mode |= d_inode(sibling)->i_mode & 0044;
			break;
		}
	}
	spin_unlock(&parent->d_lock);
}

/* A file for @rb; or a directory with @iops, which may exist already. */
static struct dentry *perffs_add(struct dentry *parent, const char *name, umode_t mode,
				 struct perf_buffer *rb, const struct inode_operations *iops)
{
	struct inode *dir = d_inode(parent), *inode;
	struct dentry *dentry;
	int err = 0;

	inode_lock_nested(dir, I_MUTEX_PARENT);

	dentry = lookup_noperm(&QSTR(name), parent);
	if (IS_ERR(dentry)) {
		inode_unlock(dir);
		return PTR_ERR(dentry) == -EACCES ? ERR_PTR(-EINVAL) : dentry;
	}

	if (d_is_positive(dentry)) {
		if (d_inode(dentry)->i_op != iops)
			err = -EEXIST;
		goto out;
	}

	inode = perffs_new_inode(dir->i_sb, mode);
	if (!inode) {
		err = -ENOMEM;
		goto out;
	}

	if (rb) {
		perffs_follow_sibling(parent, inode);
		err = perffs_instantiate_file(dentry, inode, rb);
		if (!err)
			fsnotify_create(dir, dentry);
	} else {
		inode->i_op = iops;
		perffs_instantiate(dentry, inode);
		fsnotify_mkdir(dir, dentry);
	}
out:
	inode_unlock(dir);
	if (!err)
		return dentry;

	dput(dentry);
	return ERR_PTR(err);
}

static void perffs_put_log(struct dentry *log)
{
	if (simple_empty(log))
		simple_recursive_removal(log, NULL);
	dput(log);
}

/**
 * perf_buffer_publish - let user space read a buffer
 * @rb: The buffer, with its AUX ring if it is to have one.
 * @log: The directory in perffs, which is created if need be.
 * @name: The file in it, by convention "cpuN".
 * @mode: 0400, or 0600 for a buffer that is meant to be stopped and started.
 *
 * The file is root's and takes a reference. Where root has opened the log's
 * other files to someone, the new one follows them.
 *
 * Context: Process context, after the core initcalls, but not a CPU hotplug
 * callback. May sleep.
 * Return: 0; -EEXIST if the name is taken; -EBUSY if @rb was published before;
 * -EINVAL or -ENAMETOOLONG for a bad argument; or -ENOMEM.
 */
int perf_buffer_publish(struct perf_buffer *rb, const char *log, const char *name, umode_t mode)
{
	struct dentry *dir, *file;

	if (mode != 0400 && mode != 0600)
		return -EINVAL;

	if (!perffs_mnt)
		return -ENODEV;

	guard(mutex)(&perffs_mutex);

	if (rb->held->published)
		return -EBUSY;

	dir = perffs_add(perffs_mnt->mnt_root, log, S_IFDIR | 0755, NULL, &perffs_kernel_dir_iops);
	if (IS_ERR(dir))
		return PTR_ERR(dir);

	file = perffs_add(dir, name, S_IFREG | mode, rb, NULL);
	perffs_put_log(dir);
	if (IS_ERR(file))
		return PTR_ERR(file);

	dput(file);
	return 0;
}
EXPORT_SYMBOL_GPL(perf_buffer_publish);

/* Publish at boot, for root to remove. @rb has ops->unlinked(). */
int __init perffs_publish_removable(struct perf_buffer *rb, char *path)
{
	/* PERF_BUFFER_IOC_FORGET takes a file that is open for writing. */
	umode_t mode = rb->held->control->keep ? 0600 : 0400;
	struct dentry *dentry, *parent;
	char *name;

	if (!perffs_mnt)
		return -ENODEV;

	for (dentry = dget(perffs_mnt->mnt_root); path; dput(parent)) {
		parent = dentry;
		name = strsep(&path, "/");
		if (path)
			dentry = perffs_add(parent, name, S_IFDIR | 0755, NULL,
					    &perffs_user_dir_iops);
		else
			dentry = perffs_add(parent, name, S_IFREG | mode, rb, NULL);

		if (IS_ERR(dentry))
			path = NULL;
	}

	if (IS_ERR(dentry))
		return PTR_ERR(dentry);

	dput(dentry);
	return 0;
}

/**
 * perf_buffer_unpublish - remove a buffer's file, and with the last one its log
 * @rb: The buffer, whose events have been released. Nothing happens if it is
 *	not published.
 *
 * Readers keep their files and mappings, and get EPOLLHUP. They depend on
 * nothing of the caller's, so a module can go on to unload.
 *
 * Context: Process context, but not a CPU hotplug callback. May sleep.
 */
void perf_buffer_unpublish(struct perf_buffer *rb)
{
	struct perf_held *held = rb->held;
	struct dentry *file, *dir;

	guard(mutex)(&perffs_mutex);

	/* Others are for user space to remove. */
	if (!held->file.dentry || (held->file.ops && held->file.ops->unlinked))
		return;

	file = dget(held->file.dentry);
	perffs_set_name(rb, NULL);

	scoped_guard(mutex, &held->lock)
		held->closed = true;
	perf_buffer_end(rb);

	perffs_unuse_buffer(d_inode(file));
	dir = dget_parent(file);
	simple_recursive_removal(file, NULL);
	dput(file);
	perffs_put_log(dir);
}
EXPORT_SYMBOL_GPL(perf_buffer_unpublish);

/* df shows the memory of all held buffers, named or not, against their limit. */
static int perffs_statfs(struct dentry *dentry, struct kstatfs *buf)
{
	simple_statfs(dentry, buf);
	buf->f_blocks = perf_account_max_pages();
	buf->f_bfree = buf->f_blocks - min_t(u64, perf_account_total_pages(), buf->f_blocks);
	buf->f_bavail = buf->f_bfree;
	return 0;
}

/* Not at rmdir: one descriptor can keep a whole chain of removed directories. */
static void perffs_evict_inode(struct inode *inode)
{
	clear_inode(inode);
	if (S_ISDIR(inode->i_mode) && inode->i_private) {
		perf_account_close(inode->i_private);
		kfree(inode->i_private);
	}
}

static const struct super_operations perffs_super_ops = {
	.evict_inode	= perffs_evict_inode,
	.statfs		= perffs_statfs,
};

static int perffs_fill_super(struct super_block *sb, struct fs_context *fc)
{
	sb->s_blocksize = PAGE_SIZE;
	sb->s_blocksize_bits = PAGE_SHIFT;
	sb->s_maxbytes = MAX_LFS_FILESIZE;
	sb->s_magic = PERF_FS_MAGIC;
	sb->s_op = &perffs_super_ops;
	sb->s_iflags |= SB_I_NOEXEC | SB_I_NODEV;
	sb->s_time_gran = 1;

	sb->s_root = d_make_root(perffs_new_inode(sb, S_IFDIR | 0755));
	return sb->s_root ? 0 : -ENOMEM;
}

static int perffs_get_tree(struct fs_context *fc)
{
	return get_tree_single(fc, perffs_fill_super);
}

static const struct fs_context_operations perffs_context_ops = {
	.get_tree	= perffs_get_tree,
};

static int perffs_init_fs_context(struct fs_context *fc)
{
	fc->ops = &perffs_context_ops;
	return 0;
}

static struct file_system_type perffs_type = {
	.name			= "perffs",
	.init_fs_context	= perffs_init_fs_context,
	.kill_sb		= kill_anon_super,
	.fs_flags		= FS_RENAME_DOES_D_MOVE,
};

static int __init perffs_init(void)
{
	struct vfsmount *mnt;

	mnt = kern_mount(&perffs_type);
	if (IS_ERR(mnt))
		return PTR_ERR(mnt);
	perffs_mnt = mnt;

	return sysfs_create_mount_point(fs_kobj, "perf") ?: register_filesystem(&perffs_type);
}
core_initcall(perffs_init);
