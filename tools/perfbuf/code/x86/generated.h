/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Code that the kernel generates without a symbol, and that belongs to no module. Only
 * the branches that lead there show it.
 */
#ifndef PERFBUF_CODE_X86_GENERATED_H
#define PERFBUF_CODE_X86_GENERATED_H

#include "code/text.h"

/* The memory of the kernel that was traced. All is zero if that is gone. */
struct kernel_memory {
	bool (*read)(void *context, void *to, __u64 address, size_t size);
	void (*close)(void *context);	/* may be NULL */
	void *context;
};

/* Those against Indirect Target Selection, once the rest of the text has been read */
void text_add_thunks(struct text *text, const struct kernel_memory *memory);
/* Whether @address can be in generated code that @text lacks */
bool text_may_lack(const struct text *text, __u64 address);
/* Add the code at @address, such as a seccomp filter or a kprobe's, if there is any. */
bool text_add_generated(struct text *text, const struct kernel_memory *memory, __u64 address);

#endif /* PERFBUF_CODE_X86_GENERATED_H */
