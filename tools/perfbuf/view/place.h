/* SPDX-License-Identifier: GPL-2.0 */
/* A place in the code, in words. */
#ifndef PERFBUF_VIEW_PLACE_H
#define PERFBUF_VIEW_PLACE_H

#include "code/symbols.h"

/* As "function+0x1f", "libc.so.6+0x2724a", or the address */
void out_place(const struct place *place);
/* A function's name, shortened if it is long */
void out_function(const char *name);
/* Its address under @key, and its name under @prefix and "symbol", or else "in_file" */
void json_place(const char *key, const char *prefix, const struct place *place);

#endif /* PERFBUF_VIEW_PLACE_H */
