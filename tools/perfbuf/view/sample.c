// SPDX-License-Identifier: GPL-2.0
#include <search.h>

#include "source/boot.h"
#include "util/json.h"
#include "view/print_format.h"
#include "view/sample.h"

#define JSON_EXACT_MAX	((__s64)BIT_ULL(53))

struct tracepoint {
	const struct perfbuf_event *event;
	bool of_this_boot;
	struct tep_event *format;	/* NULL if it does not parse */
	struct print_format *print;
	size_t size;			/* of the fixed fields */
};

struct sample_printer {
	void *by_event, *by_format;	/* trees of struct tracepoint */
	struct symbol_source symbols;
	struct print_line line;
};

struct sample_printer *sample_printer_new(void)
{
	return xcalloc(1, sizeof(struct sample_printer));
}

static int compare_events(const void *a, const void *b)
{
	const struct tracepoint *x = a, *y = b;

	return compare((size_t)x->event, (size_t)y->event);
}

static int compare_formats(const void *a, const void *b)
{
	const struct tracepoint *x = a, *y = b;

	return compare(x->of_this_boot, y->of_this_boot) ?:
	       strcmp(x->event->format, y->event->format);
}

static bool measure(struct tracepoint *tracepoint, const struct tep_format_field *field)
{
	for (; field; field = field->next) {
		if (field->offset < 0 || field->size < 0 || field->offset > 0xffff ||
		    field->size > 0xffff)
			return false;
		tracepoint->size = MAX(tracepoint->size, (size_t)field->offset + field->size);
	}
	return true;
}

static void parse_format(struct sample_printer *printer, struct tracepoint *tracepoint,
			 const struct perfbuf_buffer *buffer)
{
	const char *text = tracepoint->event->format;
	struct tep_event *format = parse_tracepoint(text, buffer->desc.word_size == 4 ? 4 : 8);

	if (format && measure(tracepoint, format->format.common_fields) &&
	    measure(tracepoint, format->format.fields)) {
		tracepoint->format = format;
		tracepoint->print = print_format_new(format, text, tracepoint->of_this_boot ?
								   &printer->symbols : NULL);
	}
}

static const struct tracepoint *find_tracepoint(struct sample_printer *printer,
						const struct perfbuf_item *item)
{
	struct tracepoint key = { .event = item->event }, *new, **found;

	found = tfind(&key, &printer->by_event, compare_events);
	if (found)
		return *found;

	new = must(malloc(sizeof(*new)));
	*new = key;
	new->of_this_boot = is_this_boot(item->buffer);
	must(tsearch(new, &printer->by_event, compare_events));
	found = must(tsearch(new, &printer->by_format, compare_formats));
	if (*found == new)
		parse_format(printer, new, item->buffer);
	new->format = (*found)->format;
	new->print = (*found)->print;
	new->size = (*found)->size;
	return new;
}

/* libtraceevent trusts a record, so it gets only one whose fields are all there. */
static const struct tracepoint *tracepoint_of(struct sample_printer *printer,
					      const struct perfbuf_item *item)
{
	const struct tracepoint *tracepoint;
	const struct tep_format_field *field;
	const char *bytes;
	size_t size;

	if (!item->event->format)
		return NULL;
	tracepoint = find_tracepoint(printer, item);
	if (!tracepoint->format || item->raw_size < tracepoint->size)
		return NULL;
	for (field = tracepoint->format->format.fields; field; field = field->next)
		if ((field->flags & TEP_FIELD_IS_DYNAMIC) &&
		    !locate_field(item, field, &bytes, &size))
			return NULL;
	return tracepoint;
}

static void json_number(const char *key, const struct tep_format_field *field, const char *bytes,
			size_t size)
{
	__u64 value = tep_read_number(field->event->tep, bytes, size);
	__s64 extended = (__s64)(value << (64 - 8 * size)) >> (64 - 8 * size);

	if (field->flags & TEP_FIELD_IS_POINTER)
		json_hex(key, value);
	else if ((field->flags & TEP_FIELD_IS_SIGNED) && extended < 0 &&
		 extended >= -JSON_EXACT_MAX)
		json_int(key, extended);
	else
		(value <= JSON_EXACT_MAX ? json_uint : json_hex)(key, value);
}

static void json_field(const struct perfbuf_item *item, const struct tep_format_field *field)
{
	size_t size, each = is_word(field->elementsize) ? field->elementsize : 1;
	const char *bytes;

	if (!locate_field(item, field, &bytes, &size))
		return;
	/* libtraceevent takes arrays of u8 for strings too. */
	if ((field->flags & TEP_FIELD_IS_STRING) && strstr(field->type, "char") &&
	    !strstr(field->type, "unsigned")) {
		json_text(field->name, bytes, strnlen(bytes, size));
	} else if (!(field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC)) && is_word(size)) {
		json_number(field->name, field, bytes, size);
	} else {
		json_open(field->name, '[');
		for (size_t at = 0; at + each <= size; at += each)
			json_number(NULL, field, bytes + at, each);
		json_close(']');
	}
}

/* In milliseconds: what it has cost the time of @item that the clock's history is finite. */
static __u32 time_error(const struct perfbuf_item *item)
{
	const struct perf_desc_wall_clock *wall = &item->buffer->wall;
	size_t i = wall->count;

	if (!i || !item->realtime)
		return 0;
	while (--i && item->time < wall->span[i].begin)
		;
	return wall->span[i].error < 1000 ? 0 : (wall->span[i].error + 999) / 1000;
}

static void json_sample(struct sample_printer *printer, const struct perfbuf_item *item,
			const struct tracepoint *tracepoint)
{
	__u64 type = item->event->attr.sample_type;
	const struct tep_format_field *field;

	json_begin("sample");
	json_string("event", item->event->name);
	json_time("time", item->realtime);
	if (time_error(item))
		json_uint("time_error_ms", time_error(item));
	json_int("cpu", item->cpu);
	json_int("pid", item->pid);
	json_int("tid", item->tid);
	if (type & PERF_SAMPLE_IP)
		json_hex("ip", item->ip);
	if (type & PERF_SAMPLE_ADDR)
		json_hex("addr", item->addr);
	if (type & PERF_SAMPLE_PERIOD)
		json_uint("period", item->period);
	if (item->callchain) {
		json_open("callchain", '[');
		for (size_t i = 0; i < item->callchain_nr; i++)
			if (item->callchain[i] < PERF_CONTEXT_MAX)
				json_hex(NULL, item->callchain[i]);
		json_close(']');
	}
	if (tracepoint) {
		json_open("fields", '{');
		for (field = tracepoint->format->format.fields; field; field = field->next)
			json_field(item, field);
		json_close('}');
		print_format_text(tracepoint->print, item, &printer->line);
		json_text("text", printer->line.text, printer->line.length);
	} else if (item->raw) {
		json_bytes("raw", item->raw, item->raw_size);
	}
	json_end();
}

static void text_sample(struct sample_printer *printer, const struct perfbuf_item *item,
			const struct tracepoint *tracepoint)
{
	__u64 type = item->event->attr.sample_type;

	out_time(item->realtime, item->time);
	if (time_error(item))
		out_printf(" (within %u ms)", time_error(item));
	if (item->cpu != -1) {
		out_str(" cpu ");
		out_signed(item->cpu);
	}
	if (item->tid != -1) {
		out_str(" tid ");
		out_signed(item->tid);
	}
	out_str(" ");
	out_name(item->event->name);
	out_str(":");
	if (tracepoint) {
		print_format_text(tracepoint->print, item, &printer->line);
		out_str(" ");
		out_escaped(printer->line.text, printer->line.length);
	} else if (item->raw) {
		out_str(" raw ");
		out_hex_bytes(item->raw, item->raw_size);
	}
	if (!tracepoint && (type & PERF_SAMPLE_IP)) {
		out_str(" ip ");
		out_hex(item->ip);
	}
	if (!tracepoint && (type & PERF_SAMPLE_ADDR)) {
		out_str(" addr ");
		out_hex(item->addr);
	}
	out_str("\n");
}

void print_sample(struct sample_printer *printer, const struct perfbuf_item *item)
{
	const struct tracepoint *tracepoint = item->raw ? tracepoint_of(printer, item) : NULL;

	(json_output ? json_sample : text_sample)(printer, item, tracepoint);
}
