/* SPDX-License-Identifier: GPL-2.0 */
/* The file of a buffer in perffs. */
#ifndef _PERFBUF_FS_FILE_H
#define _PERFBUF_FS_FILE_H

#include <linux/fs.h>

struct perf_buffer;

extern const struct file_operations perffs_file_fops;
extern const struct inode_operations perffs_file_iops;

struct perf_buffer *perffs_get_buffer(struct inode *inode);
void perffs_unuse_buffer(struct inode *inode);

#endif /* _PERFBUF_FS_FILE_H */
