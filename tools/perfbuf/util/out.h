/* SPDX-License-Identifier: GPL-2.0 */
/* Text on standard output, through a buffer. */
#ifndef PERFBUF_UTIL_OUT_H
#define PERFBUF_UTIL_OUT_H

#include "util/util.h"

/* Between the functions of a stack, where they share a line */
#define CALLED_BY	" <- "

/* Returns whether all output so far was written. A failure has been reported. */
bool out_flush(void);
bool out_failed(void);
/* The line that was printed since the last flush, in place of writing it. Free it. */
char *out_take_line(void);
void out_message(const char *text);
/* From now on the output goes to @take, or with NULL to standard output again. */
void out_divert(void (*take)(void *context, const void *bytes, size_t size), void *context);

enum colour { PLAIN, BOLD, DIM, RED, CYAN };

/* For what follows, if it goes to a terminal whose user has not set NO_COLOR */
void out_colour(enum colour colour);

void out_bytes(const char *bytes, size_t size);
void __printf(1, 2) out_printf(const char *format, ...);
/* With zeros in front, up to @least digits */
void out_digits(__u64 value, int least);
void out_dec(__u64 value);
void out_signed(__s64 value);
void out_hex(__u64 value);
void out_hex_bytes(const __u8 *bytes, size_t size);
void out_time(__u64 realtime, __u64 time);

/* For anything that comes from an image or a file name. These return the width. */
size_t out_escaped(const char *text, size_t size);
size_t out_name(const char *text);
size_t out_size(__u64 bytes);
/* The same, for the inside of a JSON string */
void out_json_escaped(const char *text, size_t size);

static inline void out_str(const char *text)
{
	out_bytes(text, strlen(text));
}

#endif /* PERFBUF_UTIL_OUT_H */
