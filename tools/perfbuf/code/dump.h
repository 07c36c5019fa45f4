/* SPDX-License-Identifier: GPL-2.0 */
/* The text of the kernel in a dump, as it was when the kernel stopped. */
#ifndef PERFBUF_CODE_DUMP_H
#define PERFBUF_CODE_DUMP_H

#include <perfbuf_dump.h>

#include "code/x86/generated.h"

/*
 * Ranges that @text already has are read as well, and @memory can read more. Returns what
 * went wrong, for the caller to free, or NULL.
 */
char *text_from_dump(struct text *text, struct perfbuf_dump *dump, struct kernel_memory *memory);
/* Only its bounds, its symbols and its modules */
void text_name_from_dump(struct text *text, struct perfbuf_dump *dump);

#endif /* PERFBUF_CODE_DUMP_H */
