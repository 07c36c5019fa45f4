// SPDX-License-Identifier: GPL-2.0
/* The fields of one record. Those after PERF_SAMPLE_RAW are left to perf. */
#include "lib/ring/reader.h"

#define SAMPLE_ID_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | \
			  PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

#define FIXED_FIELDS	 (SAMPLE_ID_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | \
			  PERF_SAMPLE_PERIOD)

static size_t words(__u64 fields)
{
	return __builtin_popcountll(fields);
}

/* The fields of one word each come in this order in samples and in a sample_id. */
static const __u64 *parse_fixed(struct perfbuf_item *item, const __u64 *word, __u64 type)
{
	__s32 pair[2];

	if (type & PERF_SAMPLE_IP)
		item->ip = *word++;
	if (type & PERF_SAMPLE_TID) {
		memcpy(pair, word++, sizeof(pair));
		item->pid = pair[0];
		item->tid = pair[1];
	}
	if (type & PERF_SAMPLE_TIME)
		item->time = *word++;
	if (type & PERF_SAMPLE_ADDR)
		item->addr = *word++;
	if (type & PERF_SAMPLE_ID)
		word++;
	if (type & PERF_SAMPLE_STREAM_ID)
		word++;
	if (type & PERF_SAMPLE_CPU)
		memcpy(&item->cpu, word++, sizeof(item->cpu));
	if (type & PERF_SAMPLE_PERIOD)
		item->period = *word++;
	return word;
}

static const __u64 *skip_read(const __u64 *word, const __u64 *end, __u64 format)
{
	size_t each = 1 + words(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
	size_t once = words(format & (PERF_FORMAT_TOTAL_TIME_ENABLED |
				      PERF_FORMAT_TOTAL_TIME_RUNNING));
	size_t left = end - word;
	__u64 nr = 1;

	if (format & PERF_FORMAT_GROUP) {
		if (!left || *word > left)
			return NULL;
		nr = *word;
		once++;
	}
	return once + nr * each <= left ? word + once + nr * each : NULL;
}

static bool parse_sample(struct perfbuf_item *item, const __u64 *word, const __u64 *end)
{
	__u64 type = item->event->attr.sample_type;

	if (words(type & FIXED_FIELDS) > (size_t)(end - word))
		return false;
	word = parse_fixed(item, word + !!(type & PERF_SAMPLE_IDENTIFIER), type);

	if (type & PERF_SAMPLE_READ) {
		word = skip_read(word, end, item->event->attr.read_format);
		if (!word)
			return false;
	}
	if (type & PERF_SAMPLE_CALLCHAIN) {
		if (word == end || *word >= (size_t)(end - word))
			return false;
		item->callchain_nr = *word++;
		item->callchain = word;
		word += item->callchain_nr;
	}
	if (type & PERF_SAMPLE_RAW) {
		if (word == end)
			return false;
		memcpy(&item->raw_size, word, sizeof(item->raw_size));
		if (item->raw_size > (end - word) * sizeof(*word) - sizeof(item->raw_size))
			return false;
		item->raw = (const void *)word + sizeof(item->raw_size);
	}
	return true;
}

static bool parse_sideband(struct perfbuf_item *item, const __u64 *word, const __u64 *end)
{
	const struct perf_event_attr *attr = &item->event->attr;
	__u64 type = attr->sample_id_all ? attr->sample_type & SAMPLE_ID_FIELDS : 0;

	/* Higher types are the perf tool's own, and would mislead it in a saved file. */
	if (!item->record->type || item->record->type >= 64 || words(type) > (size_t)(end - word))
		return false;
	parse_fixed(item, end - words(type), type);
	item->body_size -= words(type) * sizeof(*word);
	return true;
}

/* @record lies within memory that the caller has, and its size is a multiple of 8. */
bool perfbuf__parse(struct perfbuf_item *item, const struct perf_event_header *record)
{
	const __u64 *word = (const void *)(record + 1), *end = (const void *)record + record->size;
	const struct perfbuf_buffer *buffer = item->buffer;
	bool sample = record->type == PERF_RECORD_SAMPLE;

	if (buffer->nr_events == 1)
		item->event = buffer->events[0];
	else if (word < end)
		item->event = perfbuf__find_event(buffer, sample ? word[0] : end[-1]);
	if (!item->event)
		return false;

	item->record = record;
	item->body_size = record->size;
	if (!(sample ? parse_sample(item, word, end) : parse_sideband(item, word, end)))
		return false;

	if (buffer->kind == PERFBUF_MCE)
		item->realtime = ((const struct perf_mce_record *)record)->realtime;
	else if (buffer->kind == PERFBUF_RAS)
		item->realtime = ((const struct perf_ras_record *)record)->realtime;
	else
		item->realtime = perfbuf_buffer_realtime(buffer, item->time);
	return true;
}

static unsigned int place(struct layout *layout, __u64 field, size_t size)
{
	if (!(layout->type & field))
		return 0;
	layout->size += size;
	return layout->size - size;
}

/* @several: the buffer has other events, so that the first word tells them apart. */
void perfbuf__lay_out(struct layout *layout, const struct perfbuf_event *event, bool several)
{
	bool known = layout->event && layout->type == event->attr.sample_type;

	layout->event = event;
	layout->id = several ? sizeof(struct perf_event_header) : 0;
	if (known)
		return;
	layout->type = event->attr.sample_type;
	layout->size = sizeof(struct perf_event_header);
	place(layout, PERF_SAMPLE_IDENTIFIER, sizeof(__u64));
	layout->ip = place(layout, PERF_SAMPLE_IP, sizeof(__u64));
	layout->tid = place(layout, PERF_SAMPLE_TID, sizeof(__u64));
	layout->time = place(layout, PERF_SAMPLE_TIME, sizeof(__u64));
	layout->addr = place(layout, PERF_SAMPLE_ADDR, sizeof(__u64));
	place(layout, PERF_SAMPLE_ID, sizeof(__u64));
	place(layout, PERF_SAMPLE_STREAM_ID, sizeof(__u64));
	layout->cpu = place(layout, PERF_SAMPLE_CPU, sizeof(__u64));
	layout->period = place(layout, PERF_SAMPLE_PERIOD, sizeof(__u64));
	layout->raw = place(layout, PERF_SAMPLE_RAW, sizeof(__u32));
	if ((layout->type & (PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN)) ||
	    layout->size == sizeof(struct perf_event_header))
		layout->size = 0;
}
