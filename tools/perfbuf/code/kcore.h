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
/* Only the symbols, from a file such as /proc/kallsyms. Returns whether it has addresses. */
bool text_read_symbols(struct text *text, const char *path, bool modules);

/* Only their names and places */
void text_add_running_modules(struct text *text);

#endif /* PERFBUF_CODE_KCORE_H */
