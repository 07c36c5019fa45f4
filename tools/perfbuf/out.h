/* SPDX-License-Identifier: GPL-2.0 */
/* Standard output, as text or as JSON. A write that fails ends the program. */
#ifndef PERFBUF_OUT_H
#define PERFBUF_OUT_H

#include "main.h"

extern bool json_output;

void out_flush(void);
void out_message(const char *text);
void out_bytes(const char *bytes, size_t size);
void __printf(1, 2) out_printf(const char *format, ...);
void out_dec(__u64 value);
void out_signed(__s64 value);
void out_hex(__u64 value);
void out_time(__u64 realtime, __u64 time);
/* For anything that comes from an image or a file name. Returns the width. */
size_t out_escaped(const char *text, size_t size);
size_t out_name(const char *text);
size_t out_state(__u32 state);
size_t out_size(__u64 bytes);

static inline void out_str(const char *text)
{
	out_bytes(text, strlen(text));
}

/* An object is one line. @key is NULL inside an array. */
void json_begin(const char *type);
void json_end(void);
void json_open(const char *key, char bracket);
void json_close(char bracket);
void json_text(const char *key, const char *text, size_t size);
void json_string(const char *key, const char *text);
void json_uint(const char *key, __u64 value);
void json_int(const char *key, __s64 value);
void json_hex(const char *key, __u64 value);
void json_bool(const char *key, bool value);
void json_time(const char *key, __u64 realtime);
void json_state(const char *key, __u32 state);
void json_boot_id(const struct perfbuf_buffer *buffer);
void json_buffer(const struct perfbuf_buffer *buffer);

/* "cpu 3" or "tid 1234" */
void out_buffer(const struct perfbuf_buffer *buffer);
void print_gap(const struct perfbuf_buffer *buffer, const struct perf_desc_gap *gap);

/* Good until the next call. */
const char *boot_id_text(const struct perfbuf_buffer *buffer);

#endif /* PERFBUF_OUT_H */
