/* SPDX-License-Identifier: GPL-2.0 */
/* The values of options. */
#ifndef PERFBUF_UTIL_PARSE_H
#define PERFBUF_UTIL_PARSE_H

#include "util/util.h"

bool is_off(const char *text);
bool parse_number(const char *text, unsigned long long max, unsigned long long *value);
bool parse_size(const char *text, unsigned long long *size);
bool parse_time(const char *text, __u64 *realtime);
/* parse_time() refuses such a date. */
bool is_ambiguous_date(const char *text);
bool cpu_list_valid(const char *list);
bool cpu_list_has(const char *list, long long cpu);

#endif /* PERFBUF_UTIL_PARSE_H */
