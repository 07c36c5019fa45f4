// SPDX-License-Identifier: GPL-2.0
/* The ids in a log are those of its creator's pid namespace, which need not be ours. */
#include <fcntl.h>
#include <glob.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "source/pid_ns.h"

/* From <linux/nsfs.h> of Linux 6.11 */
#ifndef NS_GET_PID_FROM_PIDNS
#define NS_GET_PID_FROM_PIDNS	_IOR(0xb7, 0x6, int)
#endif

static bool is_namespace(const char *path, __u32 inode)
{
	struct stat st;

	return !stat(path, &st) && st.st_ino == inode;
}

/* It is not after "unshare --pid" alone. */
static bool proc_is_ours(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 && atoi(self) == getpid();
}

/* Through any of its processes. Returns -1 if none is left that we may look at. */
static int open_namespace(__u32 inode)
{
	glob_t links;
	int fd = -1;

	if (glob("/proc/[0-9]*/ns/pid", GLOB_NOSORT, NULL, &links))
		return -1;
	for (size_t i = 0; i < links.gl_pathc && fd < 0; i++)
		if (is_namespace(links.gl_pathv[i], inode))
			fd = open(links.gl_pathv[i], O_RDONLY | O_CLOEXEC);
	globfree(&links);
	return fd;
}

/* @ns is zero for an image that does not say. Returns whether /proc is of use. */
bool pid_view_open(struct pid_view *view, const struct perf_desc_pid_ns *ns)
{
	view->fd = -1;
	if (!proc_is_ours())
		return false;
	if (!ns->inode || is_namespace("/proc/self/ns/pid", ns->inode))
		return true;
	view->fd = open_namespace(ns->inode);
	return view->fd >= 0;
}

/* The name in /proc of the log's task @id, or -1 if there is no such task. */
__s32 pid_view_find(const struct pid_view *view, __s32 id)
{
	return view->fd < 0 ? id : ioctl(view->fd, NS_GET_PID_FROM_PIDNS, id);
}
