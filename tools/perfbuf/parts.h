/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERFBUF_PARTS_H
#define PERFBUF_PARTS_H

#include <perfbuf_dump.h>

#include "input.h"

/*
 * perfbuf_dump_open() for @first. If it is a part of a split dump, the others are those
 * that are @named, and any that lie beside them. @failed is set if one is damaged.
 */
struct perfbuf_dump *open_parts(const struct input *first, char **named, size_t nr_named,
				bool *failed);
/* The files that it has read */
size_t list_parts(const struct perfbuf_dump_file **files);

#endif /* PERFBUF_PARTS_H */
