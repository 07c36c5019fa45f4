/* SPDX-License-Identifier: GPL-2.0 */
/* JSON on standard output. */
#ifndef PERFBUF_UTIL_JSON_H
#define PERFBUF_UTIL_JSON_H

#include "util/out.h"

/* Whether the user asked for JSON in place of text */
extern bool json_output;

/* An object is one line. @key is NULL inside an array. */
void json_begin(const char *type);
void json_end(void);
void json_open(const char *key, char bracket);
void json_close(char bracket);
/* The caller prints the value. */
void json_key(const char *key);
void json_text(const char *key, const char *text, size_t size);
void json_string(const char *key, const char *text);
/* As a string of hexadecimal digits */
void json_bytes(const char *key, const void *bytes, size_t size);
void json_uint(const char *key, __u64 value);
void json_int(const char *key, __s64 value);
void json_hex(const char *key, __u64 value);
void json_bool(const char *key, bool value);
void json_time(const char *key, __u64 realtime);

#endif /* PERFBUF_UTIL_JSON_H */
