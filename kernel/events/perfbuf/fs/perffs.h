/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _PERFBUF_FS_PERFFS_H
#define _PERFBUF_FS_PERFFS_H

#include <linux/fs.h>

struct perf_buffer;

struct dentry *perffs_create(int dirfd, const char __user *name, struct perf_buffer *rb);
int perffs_publish_removable(struct perf_buffer *rb, char *path);
void perffs_remove(struct dentry *dentry);
struct perf_buffer *perffs_lookup(int dirfd, const char __user *name);

#endif /* _PERFBUF_FS_PERFFS_H */
