// SPDX-License-Identifier: GPL-2.0
#include <search.h>

#include "util/json.h"
#include "view/place.h"
#include "view/print_format.h"
#include "view/sample.h"
#include "view/sample_names.h"

#define JSON_EXACT_MAX	((__s64)BIT_ULL(53))

struct tracepoint {
	const struct perfbuf_event *event;
	struct sample_names *names;	/* NULL if its log is not known */
	struct tep_event *format;	/* NULL if it does not parse */
	struct print_format *print;
	size_t size;			/* of the fixed fields */
};

struct sample_printer {
	void *by_event, *by_format;	/* trees of struct tracepoint */
	const struct code_options *options;
	struct sample_names **names;	/* of each log */
	size_t nr_names;
	struct print_line line;
};

struct sample_printer *sample_printer_new(const struct code_options *options)
{
	struct sample_printer *printer = xcalloc(1, sizeof(*printer));

	printer->options = options;
	return printer;
}

void sample_printer_add_log(struct sample_printer *printer, const struct perfbuf_log *log)
{
	struct sample_names *names = xcalloc(1, sizeof(*names));

	names->kernel = (struct kernel_names){ log, printer->options };
	*append(printer->names, printer->nr_names) = names;
}

void sample_printer_set_process(struct sample_printer *printer, struct process_code *code)
{
	for (size_t i = 0; i < printer->nr_names; i++)
		if (printer->names[i]->kernel.log->process)
			printer->names[i]->process = code;
}

static struct sample_names *names_of(const struct sample_printer *printer,
				     const struct perfbuf_buffer *buffer)
{
	for (size_t i = 0; i < printer->nr_names; i++)
		for (size_t j = 0; j < printer->names[i]->kernel.log->nr_buffers; j++)
			if (printer->names[i]->kernel.log->buffers[j] == buffer)
				return printer->names[i];
	return NULL;
}

static int compare_events(const void *a, const void *b)
{
	const struct tracepoint *x = a, *y = b;

	return compare((size_t)x->event, (size_t)y->event);
}

static int compare_formats(const void *a, const void *b)
{
	const struct tracepoint *x = a, *y = b;

	return compare((size_t)x->names, (size_t)y->names) ?:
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

static void parse_format(struct tracepoint *tracepoint, const struct perfbuf_buffer *buffer)
{
	const char *text = tracepoint->event->format;
	struct tep_event *format = parse_tracepoint(text, buffer->desc.word_size == 4 ? 4 : 8);

	if (format && measure(tracepoint, format->format.common_fields) &&
	    measure(tracepoint, format->format.fields)) {
		tracepoint->format = format;
		tracepoint->print = print_format_new(format, text, tracepoint->names ?
						     &tracepoint->names->kernel : NULL);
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
	new->names = names_of(printer, item->buffer);
	must(tsearch(new, &printer->by_event, compare_events));
	if (!new->event->format)
		return new;
	found = must(tsearch(new, &printer->by_format, compare_formats));
	if (*found == new)
		parse_format(new, item->buffer);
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

static const char *task_of(struct sample_printer *printer, const struct perfbuf_item *item)
{
	struct sample_names *names = find_tracepoint(printer, item)->names;

	return names ? sample_task(names, item) : "";
}

static struct place place_of(struct sample_printer *printer, const struct perfbuf_item *item,
			     __u64 address, bool returned_to)
{
	struct sample_names *names = find_tracepoint(printer, item)->names;

	return names ? sample_place(names, item, address, returned_to) : (struct place){ address };
}

/*
 * Each context of a chain starts with the place where it was, and ends where names do. Returns
 * how many were put.
 */
static size_t put_callers(struct sample_printer *printer, const struct perfbuf_item *item,
			  void (*put)(const struct place *place, size_t index))
{
	bool returned_to = false, lost = false;
	size_t nr = 0;

	for (size_t i = 0; item->callchain && i < item->callchain_nr; i++) {
		struct place place;

		if (item->callchain[i] >= PERF_CONTEXT_MAX) {
			returned_to = false;
			lost = false;
			continue;
		}
		place = place_of(printer, item, item->callchain[i], returned_to);
		returned_to = true;
		lost |= !place.symbol && !place.file;
		if (!lost)
			put(&place, nr++);
	}
	return nr;
}

static void json_caller(const struct place *place, size_t index)
{
	json_string(NULL, place->symbol ? place->symbol->name :
			  intern("%s+0x%llx", basename(place->file), place->offset));
}

static void out_caller(const struct place *place, size_t index)
{
	out_str(index ? CALLED_BY : " in ");
	if (place->symbol)
		out_function(place->symbol->name);
	else
		out_place(place);
}

static void json_words(struct sample_printer *printer, const struct perfbuf_item *item,
		       const struct tracepoint *tracepoint)
{
	if (tracepoint) {
		print_format_text(tracepoint->print, item, &printer->line);
		json_text("text", printer->line.text, printer->line.length);
	}
	if (item->callchain) {
		json_open("callers", '[');
		put_callers(printer, item, json_caller);
		json_close(']');
	}
}

static void json_sample(struct sample_printer *printer, const struct perfbuf_item *item,
			const struct tracepoint *tracepoint)
{
	__u64 type = item->event->attr.sample_type;
	const char *task = task_of(printer, item);
	const struct tep_format_field *field;

	json_begin("sample");
	json_string("event", item->event->name);
	json_time("time", item->realtime);
	if (time_error(item))
		json_uint("time_error_ms", time_error(item));
	json_int("cpu", item->cpu);
	json_int("pid", item->pid);
	json_int("tid", item->tid);
	if (*task)
		json_string("task", task);
	if (type & PERF_SAMPLE_IP) {
		struct place place = place_of(printer, item, item->ip, false);

		json_place("ip", "", &place);
	}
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
	} else if (item->raw) {
		json_bytes("raw", item->raw, item->raw_size);
	}
	json_words(printer, item, tracepoint);
	json_end();
}

static void text_sample(struct sample_printer *printer, const struct perfbuf_item *item,
			const struct tracepoint *tracepoint)
{
	__u64 type = item->event->attr.sample_type;
	const char *task = task_of(printer, item);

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
	if (*task) {
		out_str(" (");
		out_name(task);
		out_str(")");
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
	if (!put_callers(printer, item, out_caller) && !tracepoint && (type & PERF_SAMPLE_IP)) {
		struct place place = place_of(printer, item, item->ip, false);

		if (place.symbol || place.file)
			out_caller(&place, 0);
	}
	out_str("\n");
}

void print_sample(struct sample_printer *printer, const struct perfbuf_item *item)
{
	const struct tracepoint *tracepoint = item->raw ? tracepoint_of(printer, item) : NULL;

	(json_output ? json_sample : text_sample)(printer, item, tracepoint);
}

void json_sample_words(struct sample_printer *printer, const struct perfbuf_item *item)
{
	json_words(printer, item, item->raw ? tracepoint_of(printer, item) : NULL);
}

const char *sample_switches_to(struct sample_printer *printer, const struct perfbuf_item *item,
			       __s32 *tid)
{
	const struct tracepoint *tracepoint = NULL;
	const struct tep_format_field *comm, *pid;
	const char *name, *number;
	size_t length, size;

	if (item->raw && !strcmp(item->event->name, "sched:sched_switch"))
		tracepoint = tracepoint_of(printer, item);
	comm = tracepoint ? tep_find_field(tracepoint->format, "next_comm") : NULL;
	pid = comm ? tep_find_field(tracepoint->format, "next_pid") : NULL;
	if (!pid || !locate_field(item, comm, &name, &length) ||
	    !locate_field(item, pid, &number, &size) || size != sizeof(*tid))
		return NULL;
	memcpy(tid, number, size);
	return intern("%.*s", (int)length, name);
}
