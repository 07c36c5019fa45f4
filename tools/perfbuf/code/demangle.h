/* SPDX-License-Identifier: GPL-2.0 */
/* The names of C++ and Rust, as their programmers wrote them. */
#ifndef PERFBUF_CODE_DEMANGLE_H
#define PERFBUF_CODE_DEMANGLE_H

#include "util/util.h"

/* Without parameters; other names as they are. The caller frees it. */
char *demangle(const char *name);
/* A long name without the arguments of its templates, likewise */
char *abbreviate(const char *name);

#endif /* PERFBUF_CODE_DEMANGLE_H */
