/* SPDX-License-Identifier: GPL-2.0 */
/* A file that is written through a buffer. Errors are kept until it is closed. */
#ifndef PERFBUF_UTIL_OUTFILE_H
#define PERFBUF_UTIL_OUTFILE_H

#include "util/util.h"

struct outfile;

/* This takes over @fd. If that is -1, errno says why, and outfile_close() reports it. */
struct outfile *outfile_new(int fd, const char *name);
void outfile_write(struct outfile *file, const void *bytes, size_t size);
void outfile_pad(struct outfile *file, size_t size);
void outfile_rewrite(struct outfile *file, __u64 offset, const void *bytes, size_t size);
__u64 outfile_tell(const struct outfile *file);
/* Sync it too. Returns whether every write succeeded; if not, that has been reported. */
bool outfile_close(struct outfile *file);

/* fsync(), which some filesystems do not need */
bool file_synced(int fd);

#endif /* PERFBUF_UTIL_OUTFILE_H */
