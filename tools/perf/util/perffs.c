// SPDX-License-Identifier: GPL-2.0
/*
 * Creating a log in perffs, whole or not at all.
 *
 * It is built in a hidden draft, which is locked for that time, and renamed.
 * A draft that has files and no lock is that of a perf that was killed.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <api/fs/fs.h>
#include <linux/magic.h>
#include <linux/string.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "debug.h"
#include "perffs.h"
#include "util.h"

#ifndef PERF_FS_MAGIC
#define PERF_FS_MAGIC	0x70657266
#endif

#define PERFFS_PATH	"/sys/fs/perf"
#define DRAFT_PREFIX	".detach-"
#define DIR_FLAGS	(O_RDONLY | O_DIRECTORY | O_CLOEXEC)

static bool in_perffs(const char *path)
{
	struct statfs fs;

	return !statfs(path, &fs) && fs.f_type == PERF_FS_MAGIC;
}

static bool kernel_lacks_perffs(void)
{
	size_t size;
	char *list;
	bool lacks;

	if (procfs__read_str("filesystems", &list, &size))
		return false;

	lacks = !memmem(list, size, "\tperffs\n", strlen("\tperffs\n"));
	free(list);
	return lacks;
}

static int mount_perffs(void)
{
	if (in_perffs(PERFFS_PATH) ||
	    !mount("none", PERFFS_PATH, "perffs", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) ||
	    errno == EBUSY)
		return 0;

	pr_err("Cannot mount perffs: %m.\nAs root, run 'mount -t perffs none %s'.\n", PERFFS_PATH);
	return -1;
}

static int cannot_create(const struct perffs_log *log, int err)
{
	char buf[STRERR_BUFSIZE];

	pr_err("Cannot create %s: %s.\n", log->path, str_error_r(err, buf, sizeof(buf)));
	if (err == EEXIST || err == ENOTEMPTY)
		pr_err("Choose another name, or end a detached log with 'rm -r'.\n");
	else if (err == EACCES)
		pr_err("Use --detach DIRECTORY/NAME, with a directory in perffs that root has given you.\n");
	else if (err == EPERM)
		pr_err("Nothing can be added to a log of the kernel's.\n");
	else if (err == EDQUOT)
		pr_err("Remove a log or a directory, or raise kernel.perf_event_max_buffers.\n");
	return -1;
}

static int set_path(struct perffs_log *log, const char *name)
{
	const char *root = name[0] == '/' ? "" : PERFFS_PATH "/";
	int len = strlen(name);

	while (len > 1 && name[len - 1] == '/')
		len--;

	if (snprintf(log->path, sizeof(log->path), "%s%.*s", root, len, name) >= PATH_MAX)
		return cannot_create(log, ENAMETOOLONG);

	log->name = strrchr(log->path, '/') + 1;
	if (strlen(log->name) > NAME_MAX)
		return cannot_create(log, ENAMETOOLONG);

	if (!log->name[0] || log->name[0] == '.') {
		pr_err("--detach '%s': a log needs a name that does not start with a dot.\n", name);
		return -1;
	}
	return 0;
}

/* Find the place of the log @name, and see that it is free. */
int perffs_log__init(struct perffs_log *log, const char *name)
{
	char parent[PATH_MAX];
	struct stat st;

	if (kernel_lacks_perffs()) {
		pr_err("This kernel lacks detached events: --detach needs CONFIG_PERF_FS.\n");
		return -1;
	}

	if (set_path(log, name) || (strstarts(log->path, PERFFS_PATH "/") && mount_perffs()))
		return -1;

	snprintf(parent, sizeof(parent), "%.*s", (int)(log->name - log->path), log->path);
	if (stat(parent, &st))
		return cannot_create(log, errno);

	if (!in_perffs(parent)) {
		pr_err("Cannot create %s: %s is not in perffs.\n", log->path, parent);
		return -1;
	}

	if (!lstat(log->path, &st))
		return cannot_create(log, EEXIST);

	log->current = NULL;
	log->fd = -1;
	log->parent_fd = open(parent, O_PATH | DIR_FLAGS);
	return log->parent_fd < 0 ? cannot_create(log, errno) : 0;
}

/* Returns how many files it removed. */
static int remove_files(int dir_fd)
{
	struct dirent **entries;
	int nr = scandirat(dir_fd, ".", &entries, NULL, NULL), removed = 0;

	if (nr < 0)
		return 0;

	while (nr--) {
		removed += !unlinkat(dir_fd, entries[nr]->d_name, 0);
		free(entries[nr]);
	}
	free(entries);
	return removed;
}

static void remove_if_stale(int parent_fd, const char *draft)
{
	int fd = openat(parent_fd, draft, DIR_FLAGS);
	struct stat locked, named;

	if (fd < 0)
		return;

	/* Its creator may have published it meanwhile, or be about to lock it. */
	if (!flock(fd, LOCK_EX | LOCK_NB) && !fstat(fd, &locked) && locked.st_uid == geteuid() &&
	    !fstatat(parent_fd, draft, &named, 0) && named.st_ino == locked.st_ino &&
	    remove_files(fd))
		unlinkat(parent_fd, draft, AT_REMOVEDIR);
	close(fd);
}

static int is_draft(const struct dirent *entry)
{
	return strstarts(entry->d_name, DRAFT_PREFIX);
}

static void remove_stale_drafts(int parent_fd)
{
	struct dirent **entries;
	int nr = scandirat(parent_fd, ".", &entries, is_draft, NULL);

	if (nr < 0)
		return;

	while (nr--) {
		remove_if_stale(parent_fd, entries[nr]->d_name);
		free(entries[nr]);
	}
	free(entries);
}

/* Create the draft, and open it as log->fd. */
int perffs_log__create(struct perffs_log *log)
{
	remove_stale_drafts(log->parent_fd);

	for (unsigned int nr = getpid(); ; nr++) {
		snprintf(log->draft, sizeof(log->draft), DRAFT_PREFIX "%u", nr);
		if (!mkdirat(log->parent_fd, log->draft, 0755))
			break;
		if (errno != EEXIST)
			return cannot_create(log, errno);
	}
	log->current = log->draft;

	log->fd = openat(log->parent_fd, log->draft, DIR_FLAGS);
	if (log->fd < 0 || flock(log->fd, LOCK_EX))
		return cannot_create(log, errno);
	return 0;
}

/* In perffs, a rename never replaces anything. */
int perffs_log__publish(struct perffs_log *log)
{
	if (renameat(log->parent_fd, log->draft, log->parent_fd, log->name))
		return cannot_create(log, errno);

	log->current = log->name;
	return 0;
}

void perffs_log__remove(struct perffs_log *log)
{
	if (!log->current)
		return;

	if (log->fd >= 0)
		remove_files(log->fd);
	if (unlinkat(log->parent_fd, log->current, AT_REMOVEDIR))
		pr_err("Cannot remove %.*s%s: %m.\n", (int)(log->name - log->path), log->path,
		       log->current);
	log->current = NULL;
}

void perffs_log__exit(struct perffs_log *log)
{
	if (log->fd >= 0)
		close(log->fd);
	close(log->parent_fd);
}
