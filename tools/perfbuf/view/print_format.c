// SPDX-License-Identifier: GPL-2.0
/*
 * The text of a tracepoint. libtraceevent interprets the whole format for each
 * record, which would be most of the time of "show". So the format is cut into its
 * conversions. Plain numbers and strings are printed here, the rest is left to the
 * library, and what that makes of one field's value is remembered.
 */
#include <ctype.h>

#include "view/print_format.h"

#define PRINT_FMT	"\nprint fmt: \""
#define PIECES_MAX	64
#define MEMO_BITS	6

enum way { BY_LIBRARY, SIGNED, UNSIGNED, HEX, ARRAY, STRING };

struct memo {
	__u64 value;
	char *text;
	size_t size;
};

/* A conversion, and the text up to the next */
struct piece {
	enum way way;
	const struct tep_format_field *field;	/* BY_LIBRARY: the only one, if there are memos */
	size_t digits;				/* at least */
	const char *text;
	size_t size;
	struct tep_event *event;		/* whose format is just this piece */
	struct memo *memos;
};

struct print_format {
	struct tep_event *event;
	const char *text;			/* before the first piece */
	size_t size;
	struct piece *pieces;
	size_t nr_pieces;
	bool whole;				/* it cannot be cut */
};

static void put(struct print_line *line, const char *bytes, size_t size)
{
	if (size >= line->room - line->length) {
		line->room = 2 * (line->length + size + 1);
		line->text = must(realloc(line->text, line->room));
	}
	memcpy(line->text + line->length, bytes, size);
	line->length += size;
}

/* A handle for each format, since ids are only unique within one boot. */
struct tep_event *parse_tracepoint(const char *text, int word_size)
{
	struct tep_handle *tep = must(tep_alloc());
	struct tep_event *event = NULL;

	tep_set_loglevel(TEP_LOG_NONE);
	tep_set_long_size(tep, word_size);
	tep_set_file_bigendian(tep, tep_is_bigendian());
	tep_set_local_bigendian(tep, tep_is_bigendian());
	if (!tep_parse_format(tep, &event, text, strlen(text), "perfbuf") && event)
		return event;
	tep_free(tep);
	return NULL;
}

bool locate_field(const struct perfbuf_item *item, const struct tep_format_field *field,
		  const char **bytes, size_t *size)
{
	size_t offset = field->offset;
	__u32 location;

	*size = field->size;
	if (field->flags & TEP_FIELD_IS_DYNAMIC) {
		if (field->size != sizeof(location))
			return false;
		memcpy(&location, item->raw + offset, sizeof(location));
		offset = (field->flags & TEP_FIELD_IS_RELATIVE ? offset + sizeof(location) : 0) +
			 (location & 0xffff);
		*size = location >> 16;
	} else if (!field->size) {
		*size = item->raw_size - offset;
	}
	*bytes = item->raw + offset;
	return offset + *size <= item->raw_size;
}

/* The field whose name follows @prefix at *@text, which moves past it. */
static struct tep_format_field *take_field(struct tep_event *event, const char **text,
					   const char *prefix)
{
	struct tep_format_field *field;
	const char *start = *text;
	char *name;

	if (strncmp(start, prefix, strlen(prefix)))
		return NULL;
	start += strlen(prefix);
	for (*text = start; isalnum((unsigned char)**text) || **text == '_';)
		++*text;
	name = must(strndup(start, *text - start));
	field = tep_find_any_field(event, name);
	free(name);
	return field;
}

static bool is_number(const struct tep_format_field *field)
{
	return !(field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC)) &&
	       is_word(field->size);
}

/* The one number that @argument depends on, or NULL. */
static const struct tep_format_field *only_field(struct tep_event *event, const char *argument)
{
	const struct tep_format_field *field = NULL, *next;

	if (strchr(argument, '[') || strstr(argument, "__get_") ||
	    strstr(argument, "__print_hex") || strstr(argument, "__print_array"))
		return NULL;
	while ((argument = strstr(argument, "REC"))) {
		next = take_field(event, &argument, "REC->");
		if (!next || !is_number(next) || (field && next != field))
			return NULL;
		field = next;
	}
	return field;
}

/* @conversion is what follows the '%'. */
static enum way way_of(struct piece *piece, struct tep_event *event, const char *conversion,
		       const char *argument)
{
	const struct tep_format_field *field;
	size_t longs;
	int size;

	field = take_field(event, &argument, "__get_str(");
	piece->field = field;
	if (field)
		return *conversion == 's' && !strcmp(argument, ")") &&
		       (field->flags & TEP_FIELD_IS_DYNAMIC) ? STRING : BY_LIBRARY;
	field = take_field(event, &argument, "REC->");
	piece->field = field;
	if (!field || *argument || (field->flags & TEP_FIELD_IS_DYNAMIC))
		return BY_LIBRARY;
	if (*conversion == 's')
		return (field->flags & TEP_FIELD_IS_ARRAY) && field->size ? ARRAY : BY_LIBRARY;

	piece->digits = *conversion == '0' ? strtoul(conversion, (char **)&conversion, 10) : 1;
	longs = strspn(conversion, "l");
	size = !longs ? 4 : longs == 1 ? MIN(tep_get_long_size(event->tep), (int)sizeof(long)) : 8;
	if (!is_number(field) || !piece->digits || piece->digits > 16 || longs > 2 ||
	    field->size > size || (field->size < size && (field->flags & TEP_FIELD_IS_SIGNED)))
		return BY_LIBRARY;
	if (conversion[longs] == 'd')
		return field->size == size ? SIGNED : UNSIGNED;
	return conversion[longs] == 'u' ? UNSIGNED : conversion[longs] == 'x' ? HEX : BY_LIBRARY;
}

/* Up to a comma that is in no brackets and no quotes */
static size_t argument_length(const char *text)
{
	size_t at = 0, depth = 0;
	char quote = 0;

	for (; text[at] && (quote || depth || !strchr(",\n", text[at])); at++) {
		if (quote)
			quote = text[at] == quote ? 0 : quote;
		else if (strchr("\"'", text[at]))
			quote = text[at];
		else
			depth += !!strchr("([{", text[at]) - !!strchr(")]}", text[at]);
	}
	return at;
}

/* The piece from @at to @end; @source, up to @start, is the description of the fields. */
static bool add_piece(struct print_format *plan, const char *source, const char *start,
		      const char *at, const char *end, const char *argument)
{
	const char *letter = at + 1 + strspn(at + 1, "#-.0123456789hlLz");
	struct piece *piece = append(plan->pieces, plan->nr_pieces);
	char *text;

	if (letter >= end || !strchr("diuxXosp", *letter))
		return false;
	piece->text = letter + 1;
	piece->size = end - piece->text;
	piece->way = way_of(piece, plan->event, at + 1, argument);
	if (piece->way != BY_LIBRARY && piece->way != STRING)
		return true;

	text = xasprintf("%.*s%.*s\", %s\n", (int)(start - source), source, (int)(end - at), at,
			 argument);
	piece->event = parse_tracepoint(text, tep_get_long_size(plan->event->tep));
	free(text);
	if (piece->way == BY_LIBRARY && (*letter != 'p' || !isalnum((unsigned char)letter[1]))) {
		piece->field = only_field(plan->event, argument);
		if (piece->field)
			piece->memos = must(calloc(1 << MEMO_BITS, sizeof(*piece->memos)));
	}
	return piece->event && !(piece->event->flags & TEP_EVENT_FL_FAILED);
}

static bool cut(struct print_format *plan, const char *source)
{
	const char *start = strstr(source, PRINT_FMT), *at, *rest;
	bool good = true;

	if (!start || strchr(start, '\\') || (plan->event->flags & TEP_EVENT_FL_FAILED))
		return false;
	start += strlen(PRINT_FMT);
	plan->text = start;
	plan->size = strcspn(start, "%\"");
	rest = strchr(start, '"');
	if (!rest++ || !plan->event->print_fmt.format ||
	    strlen(plan->event->print_fmt.format) != (size_t)(rest - 1 - start))
		return false;

	for (at = start + plan->size; good && *at == '%' && *rest == ',';) {
		const char *end = at + 1 + strcspn(at + 1, "%\"");
		char *argument;

		rest += 1 + strspn(rest + 1, " ");
		argument = must(strndup(rest, argument_length(rest)));
		rest += strlen(argument);
		good = plan->nr_pieces < PIECES_MAX &&
		       add_piece(plan, source, start, at, end, argument);
		free(argument);
		at = end;
	}
	return good && *at == '"' && !rest[strspn(rest, "\n")];
}

/* @event was parsed from @source. Both stay. */
struct print_format *print_format_new(struct tep_event *event, const char *source)
{
	struct print_format *plan = must(calloc(1, sizeof(*plan)));

	plan->event = event;
	plan->whole = !cut(plan, source);
	return plan;
}

static __u64 read_number(const struct perfbuf_item *item, const struct tep_format_field *field)
{
	union {
		__u16 u16;
		__u32 u32;
		__u64 u64;
	} number;
	const __u8 *bytes = item->raw + field->offset;

	switch (field->size) {
	case sizeof(number.u16):
		memcpy(&number, bytes, sizeof(number.u16));
		return number.u16;
	case sizeof(number.u32):
		memcpy(&number, bytes, sizeof(number.u32));
		return number.u32;
	case sizeof(number.u64):
		memcpy(&number, bytes, sizeof(number.u64));
		return number.u64;
	}
	return *bytes;
}

static void put_number(struct print_line *line, const struct piece *piece, __u64 value)
{
	__u64 sign = BIT_ULL(8 * piece->field->size - 1);
	char text[24], *end = text + sizeof(text), *at = end;
	bool negative = piece->way == SIGNED && (value & sign);

	if (negative)
		value = 2 * sign - value;
	do {
		*--at = "0123456789abcdef"[piece->way == HEX ? value % 16 : value % 10];
		value = piece->way == HEX ? value / 16 : value / 10;
	} while (value || (size_t)(end - at) + negative < piece->digits);
	if (negative)
		*--at = '-';
	put(line, at, end - at);
}

/* With no @print, the fields by their names */
static void put_by_library(struct print_line *line, const struct perfbuf_item *item,
			   struct tep_event *event, bool print)
{
	struct tep_record record = { .data = line->copy, .size = item->raw_size, .ts = item->time };
	struct trace_seq *text = &line->by_library;

	if (!text->buffer)
		trace_seq_init(text);
	trace_seq_reset(text);
	memcpy(line->copy, item->raw, item->raw_size);
	if (print)
		tep_print_event(event->tep, text, &record, "%s", TEP_PRINT_INFO);
	else
		tep_print_fields(text, line->copy, item->raw_size, event);
	memset(line->copy, 0, item->raw_size);
	put(line, text->buffer, text->len);
}

static void put_remembered(struct print_line *line, const struct perfbuf_item *item,
			   const struct piece *piece)
{
	__u64 value = read_number(item, piece->field);
	struct memo *memo = &piece->memos[value * 0x9e3779b97f4a7c15ULL >> (64 - MEMO_BITS)];
	size_t start = line->length;

	if (memo->text && memo->value == value) {
		put(line, memo->text, memo->size);
		return;
	}
	put_by_library(line, item, piece->event, true);
	memo->value = value;
	memo->size = line->length - start;
	memo->text =
		memcpy(must(realloc(memo->text, memo->size + 1)), line->text + start, memo->size);
}

static void put_piece(struct print_line *line, const struct perfbuf_item *item,
		      const struct piece *piece)
{
	const char *bytes;
	size_t size;

	if (piece->way == SIGNED || piece->way == UNSIGNED || piece->way == HEX) {
		put_number(line, piece, read_number(item, piece->field));
	} else if (piece->way == ARRAY) {
		bytes = item->raw + piece->field->offset;
		put(line, bytes, strnlen(bytes, piece->field->size));
	} else if (piece->way == STRING && locate_field(item, piece->field, &bytes, &size) &&
		   strnlen(bytes, size) < size) {
		put(line, bytes, strlen(bytes));
	} else {
		if (piece->memos)
			put_remembered(line, item, piece);
		else
			put_by_library(line, item, piece->event, true);
		return;
	}
	put(line, piece->text, piece->size);
}

void print_format_text(const struct print_format *plan, const struct perfbuf_item *item,
		       struct print_line *line)
{
	struct tep_record record = { .data = (void *)item->raw, .size = item->raw_size };
	struct tep_event *event = plan->event;
	bool print = event->format.common_fields && tep_data_type(event->tep, &record) == event->id;

	line->length = 0;
	if (plan->whole || !print) {
		put_by_library(line, item, event, print);
	} else {
		put(line, plan->text, plan->size);
		for (size_t i = 0; i < plan->nr_pieces; i++)
			put_piece(line, item, &plan->pieces[i]);
	}
	while (line->length && line->text[line->length - 1] == '\n')
		line->length--;
}
