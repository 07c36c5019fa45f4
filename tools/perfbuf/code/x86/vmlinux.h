/* SPDX-License-Identifier: GPL-2.0 */
/* The text of a kernel as it was built, and its tables of what it patches as it boots. */
#ifndef PERFBUF_CODE_X86_VMLINUX_H
#define PERFBUF_CODE_X86_VMLINUX_H

#include "code/text.h"

/* @of names the build that is wanted. A failure has been reported. */
bool text_from_vmlinux(struct text *text, const char *path, const struct perfbuf_buffer *of);

#endif /* PERFBUF_CODE_X86_VMLINUX_H */
