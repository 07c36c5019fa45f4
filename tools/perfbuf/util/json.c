// SPDX-License-Identifier: GPL-2.0
#include <time.h>

#include "util/json.h"

bool json_output;

static struct {
	bool first;			/* nothing is in the open object or array yet */
	time_t seconds;			/* of the last time, which @date spells */
	char date[40];
} json = { .seconds = -1 };

void json_key(const char *key)
{
	if (!json.first)
		out_str(",");
	json.first = false;
	if (key) {
		out_str("\"");
		out_json_escaped(key, strlen(key));
		out_str("\":");
	}
}

void json_open(const char *key, char bracket)
{
	json_key(key);
	out_bytes(&bracket, 1);
	json.first = true;
}

void json_close(char bracket)
{
	out_bytes(&bracket, 1);
	json.first = false;
}

void json_begin(const char *type)
{
	json.first = true;
	json_open(NULL, '{');
	json_string("type", type);
}

void json_end(void)
{
	out_str("}\n");
}

void json_text(const char *key, const char *text, size_t size)
{
	json_key(key);
	out_str("\"");
	out_json_escaped(text, size);
	out_str("\"");
}

void json_string(const char *key, const char *text)
{
	json_text(key, text, strlen(text));
}

void json_bytes(const char *key, const void *bytes, size_t size)
{
	json_key(key);
	out_str("\"");
	out_hex_bytes(bytes, size);
	out_str("\"");
}

void json_uint(const char *key, __u64 value)
{
	json_key(key);
	out_dec(value);
}

void json_int(const char *key, __s64 value)
{
	json_key(key);
	out_signed(value);
}

void json_hex(const char *key, __u64 value)
{
	json_key(key);
	out_str("\"");
	out_hex(value);
	out_str("\"");
}

void json_bool(const char *key, bool value)
{
	json_key(key);
	out_str(value ? "true" : "false");
}

void json_time(const char *key, __u64 realtime)
{
	time_t seconds = realtime / NSEC_PER_SEC;
	struct tm tm;

	json_key(key);
	if (!realtime) {
		out_str("null");
		return;
	}
	if (seconds != json.seconds) {
		strftime(json.date, sizeof(json.date), "\"%FT%T.", gmtime_r(&seconds, &tm));
		json.seconds = seconds;
	}
	out_str(json.date);
	out_digits(realtime % NSEC_PER_SEC, 9);
	out_str("Z\"");
}
