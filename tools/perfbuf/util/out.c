// SPDX-License-Identifier: GPL-2.0
/* Formatting. Numbers do without printf(), which would take most of the time of "show". */
#include <time.h>
#include <unistd.h>

#include "util/out.h"

static const char hex_digits[] = "0123456789abcdef";

/* Standard output. After a write has @failed, the rest is thrown away. */
static struct {
	char pending[64 << 10];
	size_t nr_pending;
	bool failed;
	void (*take)(void *context, const void *bytes, size_t size);
	void *context;
	enum { UNDECIDED, COLOURED, COLOURLESS } terminal;
} out;

static void write_out(size_t size)
{
	if (out.take)
		out.take(out.context, out.pending, size);
	for (size_t done = 0; done < size && !out.failed && !out.take;) {
		ssize_t ret = write(STDOUT_FILENO, out.pending + done, size - done);

		if (ret < 0 && errno != EINTR) {
			out.failed = true;
			fprintf(stderr, "perfbuf: standard output: %s\n", strerror(errno));
		}
		done += MAX(ret, 0);
	}
	out.nr_pending -= size;
	memmove(out.pending, out.pending + size, out.nr_pending);
}

bool out_flush(void)
{
	write_out(out.nr_pending);
	return !out.failed;
}

void out_divert(void (*take)(void *context, const void *bytes, size_t size), void *context)
{
	out_flush();
	out.take = take;
	out.context = context;
}

void out_colour(enum colour colour)
{
	static const char * const codes[] = { "0", "1", "2", "1;31", "36" };

	if (!out.terminal)
		out.terminal = isatty(STDOUT_FILENO) && !*(getenv("NO_COLOR") ?: "") &&
			       strcmp(getenv("TERM") ?: "dumb", "dumb") ? COLOURED : COLOURLESS;
	if (out.terminal == COLOURED)
		out_printf("\033[%sm", codes[colour]);
}

bool out_failed(void)
{
	return out.failed;
}

char *out_take_line(void)
{
	char *line = must(strndup(out.pending, out.nr_pending));

	*strchrnul(line, '\n') = '\0';
	out.nr_pending = 0;
	return line;
}

/* Write whole lines where possible, so that a kill seldom leaves half of one. */
static void make_room(void)
{
	const char *end = memrchr(out.pending, '\n', out.nr_pending);

	write_out(end ? (size_t)(end + 1 - out.pending) : out.nr_pending);
}

static void fill_up(const char *bytes, size_t size)
{
	while (size > sizeof(out.pending) - out.nr_pending) {
		size_t part = sizeof(out.pending) - out.nr_pending;

		memcpy(out.pending + out.nr_pending, bytes, part);
		out.nr_pending += part;
		bytes += part;
		size -= part;
		make_room();
	}
	memcpy(out.pending + out.nr_pending, bytes, size);
	out.nr_pending += size;
}

inline void out_bytes(const char *bytes, size_t size)
{
	if (size > sizeof(out.pending) - out.nr_pending) {
		fill_up(bytes, size);
		return;
	}
	memcpy(out.pending + out.nr_pending, bytes, size);
	out.nr_pending += size;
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

void out_digits(__u64 value, int least)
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

void out_hex_bytes(const __u8 *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		out_bytes((char[]){ hex_digits[bytes[i] / 16], hex_digits[bytes[i] % 16] }, 2);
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

void out_json_escaped(const char *text, size_t size)
{
	escape(text, size, true, out_bytes);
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
	static struct {
		time_t seconds;
		char date[40], zone[16];
	} last = { .seconds = -1 };
	time_t seconds = realtime / NSEC_PER_SEC;
	struct tm tm;

	if (!realtime) {
		out_printf("[%llu.%06llu]", time / NSEC_PER_SEC, time % NSEC_PER_SEC / 1000);
		return;
	}
	if (seconds != last.seconds) {
		localtime_r(&seconds, &tm);
		strftime(last.date, sizeof(last.date), "%F %T.", &tm);
		strftime(last.zone, sizeof(last.zone), " %z", &tm);
		last.seconds = seconds;
	}
	out_str(last.date);
	out_digits(realtime % NSEC_PER_SEC / 1000, 6);
	out_str(last.zone);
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
