/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_PERFFS_H
#define __PERF_PERFFS_H

#include <limits.h>

/* A directory in perffs that gets its name only when it is complete. */
struct perffs_log {
	char		path[PATH_MAX];
	const char	*name;		/* the last part of path */
	char		draft[32];	/* its name until then */
	const char	*current;	/* one of the two, or NULL */
	int		parent_fd;
	int		fd;
};

/* Each prints what is wrong. After a successful perffs_log__init(), call perffs_log__exit(). */
int perffs_log__init(struct perffs_log *log, const char *name);
int perffs_log__create(struct perffs_log *log);
int perffs_log__publish(struct perffs_log *log);
void perffs_log__remove(struct perffs_log *log);
void perffs_log__exit(struct perffs_log *log);

#endif /* __PERF_PERFFS_H */
