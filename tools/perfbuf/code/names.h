/* SPDX-License-Identifier: GPL-2.0 */
/* The names of the functions of the kernel that recorded a log, without its code. */
#ifndef PERFBUF_CODE_NAMES_H
#define PERFBUF_CODE_NAMES_H

#include "code/kernel.h"

/* In a log's directory in an archive: the symbols of the kernel that recorded it */
#define SAVED_NAMES	".kallsyms"

/* They are read when the first is wanted. All but the first two fields start as zero. */
struct kernel_names {
	const struct perfbuf_log *log;
	const struct code_options *options;
	struct text text;
	bool read;
};

/* NULL if they are not to be had */
const struct symbols *kernel_names_all(struct kernel_names *names);
/* Likewise, or if no function is at @address */
const struct symbol *kernel_names_find(struct kernel_names *names, __u64 address);

#endif /* PERFBUF_CODE_NAMES_H */
