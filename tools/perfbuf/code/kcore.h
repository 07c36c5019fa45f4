/* SPDX-License-Identifier: GPL-2.0 */
/* The text of the running kernel, from /proc/kcore; or from a saved copy of that. */
#ifndef PERFBUF_CODE_KCORE_H
#define PERFBUF_CODE_KCORE_H

#include "code/x86/generated.h"

/*
 * With @memory, also the code that is not part of vmlinux, and the means to read more.
 * Returns what went wrong, for the caller to free, or NULL.
 */
char *text_from_kcore(struct text *text, struct kernel_memory *memory);
/* From the copies of those files that "perfbuf save" has made. A failure has been reported. */
bool text_from_saved(struct text *text, const char *directory);
/* The running kernel's symbols, read when the first is wanted. It starts as zero. */
struct symbol_source {
	struct text text;
	bool read;
};

const struct symbol *symbol_source_find(struct symbol_source *source, __u64 address);

/* Only their names and places */
void text_add_running_modules(struct text *text);

#endif /* PERFBUF_CODE_KCORE_H */
