// SPDX-License-Identifier: GPL-2.0
/* Formatting. Numbers do without printf(), which would take most of the time of "show". */
#include <stdarg.h>
#include <time.h>
#include <unistd.h>

#include "out.h"

bool json_output;

static const char hex_digits[] = "0123456789abcdef";
static char pending[64 << 10];
static size_t nr_pending;
static bool json_first;

static void write_out(size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t ret = write(STDOUT_FILENO, pending + done, size - done);

		if (ret < 0 && errno != EINTR) {
			nr_pending = 0;
			die("standard output: %s", strerror(errno));
		}
		done += MAX(ret, 0);
	}
	nr_pending -= size;
	memmove(pending, pending + size, nr_pending);
}

void out_flush(void)
{
	write_out(nr_pending);
}

/* Write whole lines where possible, so that a kill seldom leaves half of one. */
static void make_room(void)
{
	const char *end = memrchr(pending, '\n', nr_pending);

	write_out(end ? (size_t)(end + 1 - pending) : nr_pending);
}

static void fill_up(const char *bytes, size_t size)
{
	while (size > sizeof(pending) - nr_pending) {
		size_t part = sizeof(pending) - nr_pending;

		memcpy(pending + nr_pending, bytes, part);
		nr_pending += part;
		bytes += part;
		size -= part;
		make_room();
	}
	memcpy(pending + nr_pending, bytes, size);
	nr_pending += size;
}

inline void out_bytes(const char *bytes, size_t size)
{
	if (size > sizeof(pending) - nr_pending) {
		fill_up(bytes, size);
		return;
	}
	memcpy(pending + nr_pending, bytes, size);
	nr_pending += size;
}

void out_printf(const char *format, ...)
{
	char text[256];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	out_str(text);
}

static void out_digits(__u64 value, int least)
{
	char text[20], *at = text + sizeof(text);

	while (least-- > 0 || value) {
		*--at = '0' + value % 10;
		value /= 10;
	}
	out_bytes(at, text + sizeof(text) - at);
}

void out_dec(__u64 value)
{
	out_digits(value, 1);
}

void out_signed(__s64 value)
{
	if (value < 0)
		out_str("-");
	out_dec(value < 0 ? -(__u64)value : (__u64)value);
}

void out_hex(__u64 value)
{
	char text[18], *at = text + sizeof(text);

	do {
		*--at = hex_digits[value % 16];
		value /= 16;
	} while (value);
	*--at = 'x';
	*--at = '0';
	out_bytes(at, text + sizeof(text) - at);
}

/* The length of the multibyte character at @text, or 0 if it is bad or could steer a terminal. */
static size_t printable(const char *text, size_t size)
{
	static const __u32 least[] = { 0, 0, 0xa0, 0x800, 0x10000 };
	const unsigned char *byte = (const unsigned char *)text;
	size_t length;
	__u32 code;

	length = *byte >= 0xf8 ? 0 : *byte >= 0xf0 ? 4 : *byte >= 0xe0 ? 3 : *byte >= 0xc0 ? 2 : 0;
	if (!length || length > size)
		return 0;
	code = *byte & (0x7f >> length);
	for (size_t i = 1; i < length; i++) {
		if ((byte[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (byte[i] & 0x3f);
	}
	if (code < least[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	/* Line separators, and overrides of the writing direction */
	if ((code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069))
		return 0;
	return length;
}

#define EACH_BYTE(value)	(0x0101010101010101ULL * (value))

/* Whether none of these eight bytes needs a closer look. */
static bool are_plain(const char *text)
{
	__u64 word;

	memcpy(&word, text, sizeof(word));
	return !((word | (word - EACH_BYTE(' ')) | (word + EACH_BYTE(1)) |
		  ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1)) |
		  ((word ^ EACH_BYTE('"')) - EACH_BYTE(1))) & EACH_BYTE(0x80));
}

/* Other bytes become \xNN and a backslash is doubled, so that the bytes can be had back. */
static __always_inline size_t escape(const char *text, size_t size, bool json,
				     void (*put)(const char *bytes, size_t size))
{
	const char *end = text + size, *run = text;
	size_t width = 0;

	for (; end - text >= 8 && are_plain(text); text += 8)
		width += 8;
	while (text < end) {
		unsigned char byte = *text;
		size_t length = byte < 0x80 ? byte >= ' ' && byte != 0x7f :
					      printable(text, end - text);

		width++;
		if (length && byte != '\\' && !(json && byte == '"')) {
			text += length;
			continue;
		}
		put(run, text - run);
		run = ++text;
		if (byte == '"') {
			put("\\\"", 2);
		} else if (byte == '\\') {
			put("\\\\\\\\", json ? 4 : 2);
			width++;
		} else {
			char code[] = { '\\', '\\', 'x', 0, 0 };

			code[3] = hex_digits[byte / 16];
			code[4] = hex_digits[byte % 16];
			put(code + !json, sizeof(code) - !json);
			width += 3;
		}
	}
	put(run, text - run);
	return width;
}

size_t out_escaped(const char *text, size_t size)
{
	return escape(text, size, false, out_bytes);
}

size_t out_name(const char *text)
{
	return out_escaped(text, strlen(text));
}

static void put_message(const char *bytes, size_t size)
{
	fwrite(bytes, 1, size, stderr);
}

void out_message(const char *text)
{
	out_flush();
	fputs("perfbuf: ", stderr);
	escape(text, strlen(text), false, put_message);
	fputc('\n', stderr);
}

/* Local time, or seconds on the clock of the records if that is all there is. */
void out_time(__u64 realtime, __u64 time)
{
	static char date[40], zone[16];
	static time_t cached = -1;
	time_t seconds = realtime / NSEC_PER_SEC;
	struct tm tm;

	if (!realtime) {
		out_printf("[%llu.%06llu]", time / NSEC_PER_SEC, time % NSEC_PER_SEC / 1000);
		return;
	}
	if (seconds != cached) {
		localtime_r(&seconds, &tm);
		strftime(date, sizeof(date), "%F %T.", &tm);
		strftime(zone, sizeof(zone), " %z", &tm);
		cached = seconds;
	}
	out_str(date);
	out_digits(realtime % NSEC_PER_SEC / 1000, 6);
	out_str(zone);
}

size_t out_size(__u64 bytes)
{
	static const char * const units[] = { "", "K", "M", "G", "T" };
	size_t unit = 0;
	char text[32];

	while (bytes >= 1024 && unit + 1 < ARRAY_SIZE(units) &&
	       (!(bytes % 1024) || bytes > 99999)) {
		bytes = (bytes + 512) / 1024;
		unit++;
	}
	snprintf(text, sizeof(text), "%llu%s", bytes, units[unit]);
	return out_name(text);
}

static const char *state_name(unsigned int bit)
{
	static const char * const names[] = {
		"stopped", "offline", "paused", "snapshot", "full", "ended", "crashed", "blocked",
		"unpinned",
	};
	static char unknown[16];

	if (bit < ARRAY_SIZE(names))
		return names[bit];
	snprintf(unknown, sizeof(unknown), "bit%u", bit);
	return unknown;
}

size_t out_state(__u32 state)
{
	size_t width = state ? 0 : out_name("recording");

	for (; state; state &= state - 1) {
		if (width)
			width += out_name(",");
		width += out_name(state_name(__builtin_ctz(state)));
	}
	return width;
}

const char *boot_id_text(const struct perfbuf_buffer *buffer)
{
	static char text[37];
	char *at = text;

	for (int i = 0; i < 16; i++) {
		if (i == 4 || i == 6 || i == 8 || i == 10)
			*at++ = '-';
		*at++ = hex_digits[buffer->desc.boot_id[i] / 16];
		*at++ = hex_digits[buffer->desc.boot_id[i] % 16];
	}
	return text;
}

void out_buffer(const struct perfbuf_buffer *buffer)
{
	out_str(buffer->desc.cpu >= 0 ? "cpu " : "tid ");
	out_signed(buffer->desc.cpu >= 0 ? buffer->desc.cpu : buffer->desc.tid);
}

static void json_key(const char *key)
{
	if (!json_first)
		out_str(",");
	json_first = false;
	if (key) {
		out_str("\"");
		escape(key, strlen(key), true, out_bytes);
		out_str("\":");
	}
}

void json_open(const char *key, char bracket)
{
	json_key(key);
	out_bytes(&bracket, 1);
	json_first = true;
}

void json_close(char bracket)
{
	out_bytes(&bracket, 1);
	json_first = false;
}

void json_begin(const char *type)
{
	json_first = true;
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
	escape(text, size, true, out_bytes);
	out_str("\"");
}

void json_string(const char *key, const char *text)
{
	json_text(key, text, strlen(text));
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
	static time_t cached = -1;
	static char date[40];
	time_t seconds = realtime / NSEC_PER_SEC;
	struct tm tm;

	json_key(key);
	if (!realtime) {
		out_str("null");
		return;
	}
	if (seconds != cached) {
		strftime(date, sizeof(date), "\"%FT%T.", gmtime_r(&seconds, &tm));
		cached = seconds;
	}
	out_str(date);
	out_digits(realtime % NSEC_PER_SEC, 9);
	out_str("Z\"");
}

void json_state(const char *key, __u32 state)
{
	json_key(key);
	out_str("\"");
	out_state(state);
	out_str("\"");
}

void json_boot_id(const struct perfbuf_buffer *buffer)
{
	json_string("boot_id", boot_id_text(buffer));
}

void json_buffer(const struct perfbuf_buffer *buffer)
{
	json_string("buffer", buffer->name);
	json_int("cpu", buffer->desc.cpu);
	if (buffer->desc.tid != -1) {
		json_int("pid", buffer->desc.pid);
		json_int("tid", buffer->desc.tid);
	}
}

void print_gap(const struct perfbuf_buffer *buffer, const struct perf_desc_gap *gap)
{
	__u64 begin = perfbuf_buffer_realtime(buffer, gap->begin);
	__u64 length = gap->end > gap->begin ? gap->end - gap->begin : 0;

	if (json_output) {
		json_begin("gap");
		json_buffer(buffer);
		json_state("state", gap->state);
		json_time("time", begin);
		json_time("end", perfbuf_buffer_realtime(buffer, gap->end));
		if (gap->end)
			json_uint("duration_ns", length);
		json_bool("aux_reset", gap->flags & PERF_DESC_GAP_AUX_RESET);
		json_end();
		return;
	}
	out_time(begin, gap->begin);
	out_str(" ");
	out_buffer(buffer);
	out_str(": gap (");
	out_state(gap->state);
	if (gap->end)
		out_printf(") of %llu.%06llu s", length / NSEC_PER_SEC,
			   length % NSEC_PER_SEC / 1000);
	else
		out_str(") from here on");
	out_str(gap->flags & PERF_DESC_GAP_AUX_RESET ? "; the trace before it is gone\n" : "\n");
}
