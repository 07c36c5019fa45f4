// SPDX-License-Identifier: GPL-2.0
/* The events of a descriptor, and what they make of their buffer. */
#include <stdio.h>

#include "lib/internal.h"

#define EVENTS_MAX	16384

struct event {
	struct perfbuf_event public;
	char name[96];
	char record[];
};

static const char * const hardware_names[] = {
	"cycles", "instructions", "cache-references", "cache-misses", "branches",
	"branch-misses", "bus-cycles", "stalled-cycles-frontend", "stalled-cycles-backend",
	"ref-cycles",
};

static const char * const software_names[] = {
	"cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations",
	"minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy",
	"bpf-output", "cgroup-switches",
};

static const char *derive_name(struct event *event)
{
	const struct perf_event_attr *attr = &event->public.attr;

	if (attr->type == PERF_TYPE_HARDWARE && attr->config < ARRAY_SIZE(hardware_names))
		return hardware_names[attr->config];
	if (attr->type == PERF_TYPE_SOFTWARE && attr->config < ARRAY_SIZE(software_names))
		return software_names[attr->config];
	snprintf(event->name, sizeof(event->name), "%.64s/config=%#llx/",
		 event->public.pmu, attr->config);
	return event->name;
}

static bool get_string(const struct event *event, size_t size, size_t offset, const char **string)
{
	if (!offset)
		return true;
	if (offset < sizeof(struct perf_desc_event) || offset >= size)
		return false;
	*string = event->record + offset;
	return memchr(*string, '\0', size - offset);
}

static bool parse_event(struct event *event, size_t size)
{
	struct perfbuf_event *public = &event->public;
	struct perf_desc_event desc;
	struct {
		__u32 type, size;
	} head;

	if (size < sizeof(desc))
		return false;
	memcpy(&desc, event->record, sizeof(desc));
	if (desc.attr_offset < sizeof(desc) || desc.attr_offset + sizeof(head) > size)
		return false;
	memcpy(&head, event->record + desc.attr_offset, sizeof(head));
	if (head.size < PERF_ATTR_SIZE_VER0 || head.size > size - desc.attr_offset)
		return false;
	memcpy(&public->attr, event->record + desc.attr_offset,
	       MIN(head.size, sizeof(public->attr)));

	public->id = desc.id;
	public->pmu = "";
	if (!get_string(event, size, desc.pmu_offset, &public->pmu) ||
	    !get_string(event, size, desc.name_offset, &public->name) ||
	    !get_string(event, size, desc.format_offset, &public->format))
		return false;
	if (!public->name)
		public->name = derive_name(event);
	return true;
}

int perfbuf__add_event(struct perfbuf_buffer *buffer, const struct perf_event_header *record)
{
	struct event *event;

	if (buffer->nr_events == EVENTS_MAX)
		return perfbuf__fail(EBADMSG, "the descriptor has over %d events", EVENTS_MAX);
	if (grow(buffer->events, buffer->nr_events))
		return -ENOMEM;
	event = perfbuf__zalloc(sizeof(*event) + record->size);
	if (!event)
		return -ENOMEM;
	memcpy(event->record, record, record->size);
	if (!parse_event(event, record->size)) {
		free(event);
		return perfbuf__fail(EBADMSG, "event %zu of the descriptor is out of bounds",
				     buffer->nr_events);
	}
	buffer->events[buffer->nr_events++] = &event->public;
	return 0;
}

const struct perfbuf_event *perfbuf__find_event(const struct perfbuf_buffer *buffer, __u64 id)
{
	for (size_t i = 0; i < buffer->nr_events; i++)
		if (buffer->events[i]->id == id)
			return buffer->events[i];
	return NULL;
}

static enum perfbuf_kind kind_of(const struct perfbuf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (!strcmp(event->pmu, "mce") && attr->config == PERF_MCE_TYPE_RECORD)
		return PERFBUF_MCE;
	if (!strcmp(event->pmu, "mce") && attr->config == PERF_MCE_TYPE_IP)
		return PERFBUF_MCE_IP;
	if (!strcmp(event->pmu, "ras") && attr->config == PERF_RAS_TYPE)
		return PERFBUF_RAS;
	if (event->aux || perfbuf_event_is_dummy(event))
		return PERFBUF_SIDEBAND;
	return PERFBUF_SAMPLES;
}

static unsigned int misc_of_only_event(const struct perfbuf_buffer *buffer)
{
	const struct event *only = buffer->nr_events == 1 ? (void *)buffer->events[0] : NULL;
	struct perf_event_header header = {};

	if (only)
		memcpy(&header, only->record, sizeof(header));
	return header.misc;
}

bool perfbuf__is_shared(const struct perfbuf_buffer *buffer)
{
	return buffer->kind == PERFBUF_RAS ||
	       (buffer->kind < PERFBUF_MCE && misc_of_only_event(buffer) & PERF_DESC_MISC_SHARED);
}

/* The first machine-check logs did not say so. */
bool perfbuf__is_sealed(const struct perfbuf_buffer *buffer)
{
	return buffer->kind >= PERFBUF_MCE ||
	       misc_of_only_event(buffer) & (PERF_DESC_MISC_SEALED | PERF_DESC_MISC_SHARED);
}

void perfbuf__classify(struct perfbuf_buffer *buffer)
{
	buffer->kind = PERFBUF_SAMPLES;
	for (size_t i = 0; i < buffer->nr_events; i++) {
		struct perfbuf_event *event = buffer->events[i];

		/* Without a word from the PMU: the event that the buffer was made for. */
		event->aux = buffer->aux_size &&
			     (buffer->pmu_type ? event->attr.type == buffer->pmu_type : !i);
		if (!i)
			buffer->kind = kind_of(event);
		else if (buffer->kind != kind_of(event))
			buffer->kind = PERFBUF_SAMPLES;
	}
}
