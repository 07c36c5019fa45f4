/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The modules of a boot that is over. The log says where each one's text was, so
 * its file is laid out and linked here as the kernel did it, as far as branches go.
 */
#ifndef PERFBUF_CODE_X86_MODULE_H
#define PERFBUF_CODE_X86_MODULE_H

#include "code/text.h"

/* @text has the kernel's symbols. @directory may be NULL. */
void text_load_modules(struct text *text, const struct perfbuf_log *log, const char *directory);
/* The path of the module @name under @directory, for the caller to free; or NULL. */
char *module_file(const char *directory, const char *name);

#endif /* PERFBUF_CODE_X86_MODULE_H */
