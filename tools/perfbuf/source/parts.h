/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERFBUF_SOURCE_PARTS_H
#define PERFBUF_SOURCE_PARTS_H

#include <perfbuf_dump.h>

#include "source/input.h"

struct parts {
	struct perfbuf_dump_file *files;
	struct perfbuf_dump_part *list;
	size_t nr_files, nr;
	__u64 pages;			/* in all of them */
	bool damaged;			/* one is; that has been reported */
};

/*
 * List the files of the dump @first. If it is a part of a split one, the others are those
 * that are @named, and any that lie beside them. A failure has been reported.
 */
bool parts_gather(struct parts *parts, const struct input *first, char **named, size_t nr_named);

#endif /* PERFBUF_SOURCE_PARTS_H */
