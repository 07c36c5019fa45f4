/* SPDX-License-Identifier: GPL-2.0 */
/* The bound on the size of an archive. */
#ifndef PERFBUF_EXPORT_PRUNE_H
#define PERFBUF_EXPORT_PRUNE_H

#include "util/util.h"

/*
 * Bring the archive at @path down to @limit bytes. What matters least goes first, and of that
 * the oldest. @in_kernel tells if the boot of that id still has buffers to be archived.
 * What is removed is reported, as is a failure.
 */
bool archive_prune(const char *path, __u64 limit, bool (*in_kernel)(const char *id, void *context),
		   void *context);
/* A failure has been reported. It is none if there is no such @path. */
bool remove_tree(const char *path);

#endif /* PERFBUF_EXPORT_PRUNE_H */
