/* SPDX-License-Identifier: GPL-2.0 */
/* The code of the kernel that was traced: from its memory, or made again from its files. */
#ifndef PERFBUF_CODE_KERNEL_H
#define PERFBUF_CODE_KERNEL_H

#include "code/pokes.h"
#include "code/x86/generated.h"

/* Where the user says that the code is. Any may be NULL. */
struct code_options {
	const char *vmlinux, *modules, *symfs;
};

struct kernel_code {
	bool found;			/* otherwise the rest is empty */
	bool exact;			/* otherwise what it patched at boot is only a guess */
	struct text text;
	struct pokes pokes;
	struct kernel_memory memory;	/* if it is @exact */
	__u64 *barren;			/* pages in which no code was found */
	size_t nr_barren;
};

/*
 * Get the text as it was in the end. Call this after the traces have been taken, so that
 * the pokes cover all the time between. Text that is not to be had is reported, but is no
 * failure; a wrong option or a log that cannot be read is one.
 */
bool kernel_code_load(struct kernel_code *code, const struct perfbuf_log *log,
		      const struct code_options *options);
void kernel_code_free(struct kernel_code *code);
/* A trace has branched to @address. Get the code there, if it is new and to be had. */
void kernel_code_enter(struct kernel_code *code, __u64 address);
/* Add the code and the names of trampolines and probes, as far as the log tells of them. */
bool kernel_code_add_logged(struct kernel_code *code, const struct perfbuf_log *log);
/* A buffer of @log that says where its kernel lay, or NULL. */
const struct perfbuf_buffer *kernel_placed_by(const struct perfbuf_log *log);

#endif /* PERFBUF_CODE_KERNEL_H */
