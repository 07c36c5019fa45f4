/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERFBUF_SOURCE_SPOOL_H
#define PERFBUF_SOURCE_SPOOL_H

#include "util/util.h"

/* A temporary file that is written from start to end. It has no name, and holes for zeros. */
struct spool {
	int fd;
	__u64 size;
	__u64 in_memory;		/* bytes that it takes there */
	bool on_disk;
	bool mapped;			/* it will be, and then holes take memory too */
};

/* These fail as the library does. The caller closes @fd, which can change at each call. */
int spool_open(struct spool *spool);
int spool_append(struct spool *spool, const char *bytes, size_t size);

#endif /* PERFBUF_SOURCE_SPOOL_H */
