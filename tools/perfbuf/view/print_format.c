// SPDX-License-Identifier: GPL-2.0
/*
 * The text of a tracepoint. libtraceevent interprets the whole format for each
 * record, which would be most of the time of "show". So the format is cut into its
 * conversions. Plain numbers and strings are printed here, the rest is left to the
 * library, and what that makes of one field's value is remembered.
 *
 * The library also takes the wrong branch of a nested "?:", and prints arrays,
 * pointers and small negative numbers otherwise than the kernel does. So those
 * are done here too.
 */
#include <ctype.h>

#include "view/expression.h"
#include "view/print_format.h"

#define PRINT_FMT	"\nprint fmt: \""
#define PIECES_MAX	64
#define CHOICES_MAX	64	/* in one format */
#define CONVERSION_MAX	5
#define MEMO_BITS	6

enum way { BY_LIBRARY, SIGNED, UNSIGNED, HEX, PROMOTED, ARRAY, STRING, WORDS, FIRST_BYTE, CHOICE };

struct memo {
	__u64 value;
	char *text;
	size_t size;
};

/* A conversion, with its argument */
struct value {
	enum way way;
	const struct tep_format_field *field;
	size_t digits;				/* at least; for WORDS, the size of one */
	const char *conversion;			/* for PROMOTED, with its '%' */
	struct tep_event *event;		/* whose format is just this */
	struct value *choice;			/* the condition, and the two branches */
};

struct piece {
	struct value value;
	const char *text;			/* up to the next */
	size_t size;
	const struct tep_format_field *field;	/* the only one that it uses, if there are memos */
	struct memo *memos;
};

struct print_format {
	struct tep_event *event;
	const char *text;			/* before the first piece */
	size_t size;
	struct piece *pieces;
	size_t nr_pieces, nr_choices;
	const char *source;
	size_t head_size;			/* of @source, up to the first conversion */
	struct kernel_names *symbols;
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
static enum way way_of(struct value *value, struct tep_event *event, const char *conversion,
		       const char *argument)
{
	const struct tep_format_field *field;
	size_t longs;
	int size;

	field = take_field(event, &argument, "__get_str(");
	value->field = field;
	if (field)
		return *conversion == 's' && !strcmp(argument, ")") &&
		       (field->flags & TEP_FIELD_IS_DYNAMIC) ? STRING : BY_LIBRARY;
	field = take_field(event, &argument, "REC->");
	value->field = field;
	if (!field || *argument || (field->flags & TEP_FIELD_IS_DYNAMIC))
		return BY_LIBRARY;
	if (strchr(conversion, 's'))
		return *conversion == 's' && (field->flags & TEP_FIELD_IS_ARRAY) && field->size ?
		       ARRAY : BY_LIBRARY;

	/* The library does not extend the sign. */
	if (is_number(field) && (field->flags & TEP_FIELD_IS_SIGNED) && field->size < 4 &&
	    !strpbrk(conversion, "lLzp") && strlen(conversion) <= CONVERSION_MAX) {
		value->conversion = intern("%%%s", conversion);
		return PROMOTED;
	}

	value->digits = *conversion == '0' ? strtoul(conversion, (char **)&conversion, 10) : 1;
	longs = strspn(conversion, "l");
	size = !longs ? 4 : longs == 1 ? MIN(tep_get_long_size(event->tep), (int)sizeof(long)) : 8;
	if (!is_number(field) || !value->digits || value->digits > 16 || longs > 2 ||
	    field->size > size || (field->size < size && (field->flags & TEP_FIELD_IS_SIGNED)))
		return BY_LIBRARY;
	if (conversion[longs] == 'd')
		return field->size == size ? SIGNED : UNSIGNED;
	return conversion[longs] == 'u' ? UNSIGNED : conversion[longs] == 'x' ? HEX : BY_LIBRARY;
}

/* "__print_array(REC->NAME, NUMBER, SIZE)", for the whole of an array. NUMBER may be a sum. */
static bool is_words(struct value *value, struct tep_event *event, const char *argument)
{
	char *inside __free(free) = expression_arguments(argument, "__print_array");
	unsigned int nr, more = 0, size;
	const char *rest = inside;
	int end = 0;

	value->field = inside ? take_field(event, &rest, "REC->") : NULL;
	if (!value->field || (value->field->flags & TEP_FIELD_IS_DYNAMIC))
		return false;
	if (sscanf(rest, ", %u, %u%n", &nr, &size, &end) != 2 &&
	    sscanf(rest, ", (%u + %u), %u%n", &nr, &more, &size, &end) != 3)
		return false;
	value->digits = size;
	return !rest[end] && is_word(size) &&
	       ((__u64)nr + more) * size == (__u64)value->field->size;
}

/* "__print_dynamic_array(NAME, sizeof(uBITS))" */
static bool is_dynamic_words(struct value *value, struct tep_event *event, const char *argument)
{
	char *inside __free(free) = expression_arguments(argument, "__print_dynamic_array");
	const char *rest = inside;
	unsigned int bits;
	int end = 0;

	value->field = inside ? take_field(event, &rest, "") : NULL;
	if (!value->field || sscanf(rest, ", sizeof(u%u)%n", &bits, &end) != 1 || rest[end])
		return false;
	value->digits = bits / 8;
	return is_word(value->digits);
}

/* "__get_str(NAME)[0]" */
static bool is_first_byte(struct value *value, struct tep_event *event, const char *argument)
{
	value->field = take_field(event, &argument, "__get_str(");
	return value->field && (value->field->flags & TEP_FIELD_IS_DYNAMIC) &&
	       !strcmp(argument, ")[0]");
}

/* A format may name a function of the kernel's, which no reader has. */
static char *without_helper(const char *argument)
{
	const char *names =
		"{0,\"Corrected\"},{1,\"Uncorrected\"},{2,\"Deferred\"},{3,\"Fatal\"},{4,\"Info\"}";
	char *type __free(free) = expression_arguments(argument, "mc_event_error_type");

	if (!type)
		return xstrdup(argument);
	return xasprintf("__print_symbolic(%s, %s)", type, names);
}

static char *name_symbol(void *symbols, unsigned long long *address, char **module)
{
	const struct symbol *symbol = kernel_names_find(symbols, *address);

	if (!symbol)
		return NULL;
	*address = symbol->start;
	*module = (char *)symbol->module;
	return (char *)symbol->name;
}

static bool leave_to_library(struct print_format *plan, struct value *value, const char *conversion,
			     const char *argument)
{
	char *known __free(free) = without_helper(argument);
	char *text __free(free) = xasprintf("%.*s%%%s\", %s\n", (int)plan->head_size, plan->source,
					    conversion, known);

	value->event = parse_tracepoint(text, tep_get_long_size(plan->event->tep));
	if (value->event && plan->symbols && *conversion == 'p')
		tep_set_function_resolver(value->event->tep, name_symbol, plan->symbols);
	return value->event && !(value->event->flags & TEP_EVENT_FL_FAILED);
}

/* @conversion is what follows the '%'. */
static bool plan_value(struct print_format *plan, struct value *value, const char *conversion,
		       const char *argument)
{
	char *parts[3];
	bool good = true;

	if (!strcmp(conversion, "p"))
		conversion = tep_get_long_size(plan->event->tep) == 4 ? "08x" : "016llx";

	if (plan->nr_choices < CHOICES_MAX && expression_split_choice(argument, parts)) {
		plan->nr_choices++;
		value->way = CHOICE;
		value->choice = xcalloc(ARRAY_SIZE(parts), sizeof(*value->choice));
		for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
			good &= plan_value(plan, &value->choice[i], i ? conversion : "llu",
					   parts[i]);
			free(parts[i]);
		}
		return good;
	}

	if (!strcmp(conversion, "s") && (is_words(value, plan->event, argument) ||
					 is_dynamic_words(value, plan->event, argument)))
		value->way = WORDS;
	else if (!strcmp(conversion, "llu") && is_first_byte(value, plan->event, argument))
		value->way = FIRST_BYTE;
	else
		value->way = way_of(value, plan->event, conversion, argument);
	return (value->way != BY_LIBRARY && value->way != STRING) ||
	       leave_to_library(plan, value, conversion, argument);
}

/* The piece from @at to @end */
static bool add_piece(struct print_format *plan, const char *at, const char *end,
		      const char *argument)
{
	const char *letter = at + 1 + strspn(at + 1, "#-.0123456789hlLz");
	struct piece *piece = append(plan->pieces, plan->nr_pieces);

	char *conversion __free(free) = NULL;

	if (letter >= end || !strchr("diuxXosp", *letter))
		return false;
	piece->text = letter + 1;
	while (*letter == 'p' && piece->text < end && isalnum((unsigned char)*piece->text))
		piece->text++;
	piece->size = end - piece->text;
	conversion = must(strndup(at + 1, piece->text - at - 1));
	if (!plan_value(plan, &piece->value, conversion, argument))
		return false;

	if ((piece->value.way == BY_LIBRARY || piece->value.way == CHOICE) &&
	    piece->text == letter + 1)
		piece->field = only_field(plan->event, argument);
	if (piece->field)
		piece->memos = must(calloc(1 << MEMO_BITS, sizeof(*piece->memos)));
	return true;
}

static bool cut(struct print_format *plan)
{
	const char *start = strstr(plan->source, PRINT_FMT), *at, *rest;
	bool good = true;

	if (!start || strchr(start, '\\'))
		return false;
	start += strlen(PRINT_FMT);
	plan->head_size = start - plan->source;
	plan->text = start;
	plan->size = strcspn(start, "%\"");
	rest = strchr(start, '"');
	if (!rest++)
		return false;

	for (at = start + plan->size; good && *at == '%' && *rest == ',';) {
		const char *end = at + 1 + strcspn(at + 1, "%\"");
		size_t length = expression_span(++rest, ",\n");

		char *argument __free(free) = expression_copy(rest, length);

		rest += length;
		good = plan->nr_pieces < PIECES_MAX && add_piece(plan, at, end, argument);
		at = end;
	}
	return good && *at == '"' && !rest[strspn(rest, "\n")];
}

struct print_format *print_format_new(struct tep_event *event, const char *source,
				      struct kernel_names *symbols)
{
	struct print_format *plan = must(calloc(1, sizeof(*plan)));

	plan->event = event;
	plan->source = source;
	plan->symbols = symbols;
	plan->whole = !cut(plan);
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

static void put_number(struct print_line *line, const struct value *how, __u64 value)
{
	__u64 sign = BIT_ULL(8 * how->field->size - 1);
	char text[24], *end = text + sizeof(text), *at = end;
	bool negative = how->way == SIGNED && (value & sign);

	if (negative)
		value = 2 * sign - value;
	do {
		*--at = "0123456789abcdef"[how->way == HEX ? value % 16 : value % 10];
		value = how->way == HEX ? value / 16 : value / 10;
	} while (value || (size_t)(end - at) + negative < how->digits);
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

static void put_promoted(struct print_line *line, const struct perfbuf_item *item,
			 const struct value *value)
{
	__u64 number = read_number(item, value->field);
	char text[64];
	int length = snprintf(text, sizeof(text), value->conversion,
			      value->field->size == 1 ? (__s8)number : (__s16)number);

	put(line, text, MIN((size_t)MAX(length, 0), sizeof(text) - 1));
}

static void put_words(struct print_line *line, const struct perfbuf_item *item,
		      const struct value *value)
{
	size_t word_size = value->digits, size;
	const char *bytes;
	char text[24];

	if (!locate_field(item, value->field, &bytes, &size))
		size = 0;
	put(line, "{", 1);
	for (size_t at = 0; at + word_size <= size; at += word_size) {
		__u64 word = tep_read_number(value->field->event->tep, bytes + at, word_size);

		put(line, text, sprintf(text, "%s0x%llx", at ? "," : "", word));
	}
	put(line, "}", 1);
}

static void put_value(struct print_line *line, const struct perfbuf_item *item,
		      const struct value *value)
{
	size_t size, start = line->length;
	const char *bytes;
	bool holds;

	if (value->way == SIGNED || value->way == UNSIGNED || value->way == HEX) {
		put_number(line, value, read_number(item, value->field));
	} else if (value->way == PROMOTED) {
		put_promoted(line, item, value);
	} else if (value->way == ARRAY) {
		bytes = item->raw + value->field->offset;
		put(line, bytes, strnlen(bytes, value->field->size));
	} else if (value->way == STRING && locate_field(item, value->field, &bytes, &size) &&
		   strnlen(bytes, size) < size) {
		put(line, bytes, strlen(bytes));
	} else if (value->way == WORDS) {
		put_words(line, item, value);
	} else if (value->way == FIRST_BYTE) {
		holds = locate_field(item, value->field, &bytes, &size) && size && *bytes;
		put(line, holds ? "1" : "0", 1);
	} else if (value->way == CHOICE) {
		put_value(line, item, &value->choice[0]);
		holds = line->length > start && line->text[start] != '0';
		line->length = start;
		put_value(line, item, &value->choice[holds ? 1 : 2]);
	} else {
		put_by_library(line, item, value->event, true);
	}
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
	put_value(line, item, &piece->value);
	memo->value = value;
	memo->size = line->length - start;
	memo->text =
		memcpy(must(realloc(memo->text, memo->size + 1)), line->text + start, memo->size);
}

static void put_piece(struct print_line *line, const struct perfbuf_item *item,
		      const struct piece *piece)
{
	if (piece->memos)
		put_remembered(line, item, piece);
	else
		put_value(line, item, &piece->value);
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
		put_by_library(line, item, event, print && !(event->flags & TEP_EVENT_FL_FAILED));
	} else {
		put(line, plan->text, plan->size);
		for (size_t i = 0; i < plan->nr_pieces; i++)
			put_piece(line, item, &plan->pieces[i]);
	}
	while (line->length && line->text[line->length - 1] == '\n')
		line->length--;
}
