/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERFBUF_PRINT_FORMAT_H
#define PERFBUF_PRINT_FORMAT_H

#include <event-parse.h>
#include <event-utils.h>

#include "main.h"

struct print_format;

/* NULL if @text does not parse */
struct tep_event *parse_tracepoint(const char *text, int word_size);
bool locate_field(const struct perfbuf_item *item, const struct tep_format_field *field,
		  const char **bytes, size_t *size);
struct print_format *print_format_new(struct tep_event *event, const char *source);
const char *print_format_text(const struct print_format *plan, const struct perfbuf_item *item,
			      size_t *size);

static inline bool is_word(size_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

#endif /* PERFBUF_PRINT_FORMAT_H */
