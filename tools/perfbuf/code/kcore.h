/* SPDX-License-Identifier: GPL-2.0 */
/* The text of the running kernel, as it is now. */
#ifndef PERFBUF_CODE_KCORE_H
#define PERFBUF_CODE_KCORE_H

#include "code/x86/generated.h"

/*
 * With @memory, also the code that is not part of vmlinux, and the means to read more.
 * Returns what went wrong, for the caller to free, or NULL.
 */
char *text_from_kcore(struct text *text, struct kernel_memory *memory);
/* Only their names and places */
void text_add_running_modules(struct text *text);

#endif /* PERFBUF_CODE_KCORE_H */
