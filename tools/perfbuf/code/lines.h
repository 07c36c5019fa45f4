/* SPDX-License-Identifier: GPL-2.0 */
/* The file and the line of a place in a kernel, from its debug information. */
#ifndef PERFBUF_CODE_LINES_H
#define PERFBUF_CODE_LINES_H

#include "code/kernel.h"

/* All but the first two fields start as zero. */
struct kernel_lines {
	const struct perfbuf_buffer *of;	/* a buffer that says where it lay, or NULL */
	const struct code_options *options;
	struct debug_file *files;
	size_t nr_files;
};

/*
 * As "kernel/fork.c:123", for the place at @offset in @function, which is at @address.
 * @module may be NULL. Returns NULL if there is no debug information for it.
 */
const char *kernel_line_at(struct kernel_lines *lines, __u64 address, const char *module,
			   const char *function, __u64 offset);

#endif /* PERFBUF_CODE_LINES_H */
