/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERFBUF_VIEW_PRINT_FORMAT_H
#define PERFBUF_VIEW_PRINT_FORMAT_H

#include <event-parse.h>
#include <event-utils.h>

#include "code/names.h"

struct print_format;

/* The text of one record, with no NUL. It starts as zero, and is used again and again. */
struct print_line {
	char *text;
	size_t length, room;

	struct trace_seq by_library;
	/* Ends any string, and has room for whatever a 16-bit offset and length reach. */
	__u64 copy[(3 << 16) / sizeof(__u64)];
};

/* NULL if @text does not parse */
struct tep_event *parse_tracepoint(const char *text, int word_size);
bool locate_field(const struct perfbuf_item *item, const struct tep_format_field *field,
		  const char **bytes, size_t *size);
/* @event was parsed from @source. Both stay. @symbols names functions, and may be NULL. */
struct print_format *print_format_new(struct tep_event *event, const char *source,
				      struct kernel_names *symbols);
/* All fields have to be in the item. */
void print_format_text(const struct print_format *plan, const struct perfbuf_item *item,
		       struct print_line *line);

static inline bool is_word(size_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

#endif /* PERFBUF_VIEW_PRINT_FORMAT_H */
