/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_EVENTS_PERFFS_H
#define _KERNEL_EVENTS_PERFFS_H

#include <linux/fs.h>

#include "buffer.h"

/* perffs_file.c */
extern const struct file_operations perffs_file_fops;
extern const struct inode_operations perffs_file_iops;

struct perf_buffer *perffs_get_buffer(struct inode *inode);
void perffs_unuse_buffer(struct inode *inode);

/* perffs.c */
struct dentry *perffs_create(int dirfd, const char __user *name, struct perf_buffer *rb);
int perffs_publish_removable(struct perf_buffer *rb, char *path);
void perffs_remove(struct dentry *dentry);
struct perf_buffer *perffs_lookup(int dirfd, const char __user *name);

#endif /* _KERNEL_EVENTS_PERFFS_H */
