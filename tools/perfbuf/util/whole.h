/* SPDX-License-Identifier: GPL-2.0 */
/* Files and directories that are durable once the call returns. */
#ifndef PERFBUF_UTIL_WHOLE_H
#define PERFBUF_UTIL_WHOLE_H

#include "util/outfile.h"

/* A file that takes its name, or the place of an older one, only once it is on the disk. */
struct whole_file {
	char *path, *hidden;
	struct outfile *file;
};

/* One writer at a time may use @directory. A kill leaves a file that the next one replaces. */
struct whole_file whole_begin(const char *directory, const char *name);
/* These report a failure. whole_commit() frees @whole, and keeps nothing unless it is @good. */
bool whole_commit(struct whole_file *whole, bool good);
/* For a directory that has been made whole under another name beside @to */
bool rename_durably(const char *from, const char *to);
/* With those above it. Only the owner may enter the new ones. */
bool make_directory(const char *path);

#endif /* PERFBUF_UTIL_WHOLE_H */
