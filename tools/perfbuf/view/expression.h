/* SPDX-License-Identifier: GPL-2.0 */
/* The outermost structure of the C expressions in a tracepoint's format. */
#ifndef PERFBUF_VIEW_EXPRESSION_H
#define PERFBUF_VIEW_EXPRESSION_H

#include "util/util.h"

/* Up to the first of @stops that is in no brackets and no quotes */
size_t expression_span(const char *text, const char *stops);
/* A copy of @size bytes, without the spaces and the parentheses around all of it */
char *expression_copy(const char *text, size_t size);
/* If @text is "A ? B : C", give copies of the three. */
bool expression_split_choice(const char *text, char *parts[3]);
/* If @text is one call of @function, give a copy of what is between its parentheses. */
char *expression_arguments(const char *text, const char *function);

#endif /* PERFBUF_VIEW_EXPRESSION_H */
