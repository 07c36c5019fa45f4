// SPDX-License-Identifier: GPL-2.0
/*
 * Writing perf.data: see tools/perf/Documentation/perf.data-file-format.txt.
 *
 * perf needs every record of a file to name its event in the same place, and
 * the buffers of a log need not agree on that. So all events are given
 * PERF_SAMPLE_IDENTIFIER and sample_id_all, and records get what they lack.
 */
#include <endian.h>
#include <limits.h>
#include <time.h>

#include "export/perf_data.h"
#include "export/raw.h"
#include "trace/pt.h"

#define FILE_MAGIC	0x32454c4946524550ULL	/* "PERFILE2" */
/* perf refuses an attr that is longer than its own, and this is that of perf 6.1. */
#define ATTR_SIZE	128
#define FILE_ID_MAX	20
#define MISC_BUILD_ID_SIZE 0x8000

struct section {
	__u64 offset, size;
};

struct file_header {
	__u64 magic, size, attr_size;
	struct section attrs, data, unused;
	__u64 features[4];
};

/* The events that differ only in their CPU or task. */
struct evsel {
	const struct perfbuf_event *event;
	char attr[ATTR_SIZE];
	__u64 *ids;
	size_t nr_ids;
};

struct perf_data {
	struct outfile *file;
	struct file_header header;
	const struct perfbuf_buffer *first;	/* that has the first event */
	struct evsel *evsels;
	struct section *aux_index;
	size_t nr_evsels, nr_aux;
	__u32 nr_cpus;
};

static void put(struct perf_data *data, const void *bytes, size_t size)
{
	outfile_write(data->file, bytes, size);
}

static void put_u32(struct perf_data *data, __u32 value)
{
	put(data, &value, sizeof(value));
}

static void put_u64(struct perf_data *data, __u64 value)
{
	put(data, &value, sizeof(value));
}

static size_t padded_length(const char *string)
{
	return roundup(strlen(string) + 1, 8);
}

static void put_padded(struct perf_data *data, const char *string)
{
	put(data, string, strlen(string));
	outfile_pad(data->file, padded_length(string) - strlen(string));
}

static void put_string(struct perf_data *data, const char *string)
{
	put_u32(data, padded_length(string));
	put_padded(data, string);
}

static void put_header(struct perf_data *data, __u32 type, __u16 misc, size_t size)
{
	put(data, &(struct perf_event_header){ type, misc, size },
	    sizeof(struct perf_event_header));
}

/* "perf script" refuses an event without an address, even one that takes no samples. */
static bool needs_ip(const struct perfbuf_event *event)
{
	return !(event->attr.sample_type & PERF_SAMPLE_IP) &&
	       (event->aux || perfbuf_event_is_dummy(event));
}

static void add_event(struct perf_data *data, const struct perfbuf_event *event)
{
	struct perf_event_attr attr = event->attr;
	struct evsel *evsel, new = { .event = event };
	size_t i;

	attr.size = ATTR_SIZE;
	attr.sample_type |= PERF_SAMPLE_IDENTIFIER | (needs_ip(event) ? PERF_SAMPLE_IP : 0);
	attr.sample_id_all = 1;
	attr.write_backward = 0;
	attr.disabled = 0;
	attr.enable_on_exec = 0;
	memcpy(new.attr, &attr, MIN(sizeof(attr), ATTR_SIZE));

	for (i = 0; i < data->nr_evsels; i++)
		if (!memcmp(data->evsels[i].attr, new.attr, ATTR_SIZE))
			break;
	if (i == data->nr_evsels)
		*append(data->evsels, data->nr_evsels) = new;
	evsel = &data->evsels[i];

	for (i = 0; i < evsel->nr_ids; i++)
		if (evsel->ids[i] == event->id)
			return;
	*append(evsel->ids, evsel->nr_ids) = event->id;
}

/* perf takes the first event for the subject of a file, so sideband comes last. */
static void add_events(struct perf_data *data, const struct perfbuf_log *log, bool sideband)
{
	for (size_t i = 0; i < log->nr_buffers; i++) {
		const struct perfbuf_buffer *buffer = log->buffers[i];

		if (buffer->kind == PERFBUF_MCE_IP)
			continue;
		data->nr_cpus = MAX(data->nr_cpus, buffer->desc.cpu + 1U);
		for (size_t j = 0; j < buffer->nr_events; j++) {
			if (sideband != perfbuf_event_is_dummy(buffer->events[j]))
				continue;
			data->first = data->first ?: buffer;
			add_event(data, buffer->events[j]);
		}
	}
}

struct perf_data *perf_data_new(const struct perfbuf_log *log)
{
	struct perf_data *data = xcalloc(1, sizeof(*data));

	data->nr_cpus = 1;
	add_events(data, log, false);
	add_events(data, log, true);
	if (data->nr_evsels)
		return data;
	pr_warn("%s: no event describes its records", log->path);
	free(data);
	return NULL;
}

void perf_data_begin(struct perf_data *data, struct outfile *file)
{
	__u64 ids = sizeof(data->header);

	data->file = file;
	put(data, &data->header, sizeof(data->header));
	for (size_t i = 0; i < data->nr_evsels; i++)
		put(data, data->evsels[i].ids, data->evsels[i].nr_ids * sizeof(__u64));

	data->header.attrs.offset = outfile_tell(data->file);
	for (size_t i = 0; i < data->nr_evsels; i++) {
		put(data, data->evsels[i].attr, ATTR_SIZE);
		put_u64(data, ids);
		put_u64(data, data->evsels[i].nr_ids * sizeof(__u64));
		ids += data->evsels[i].nr_ids * sizeof(__u64);
	}
	data->header.data.offset = outfile_tell(data->file);
}

/* Sideband must fall between the right branches, or perf loses track at a context switch. */
static __u64 sideband_time(struct perf_data *data, __u64 time)
{
	const struct perfbuf_buffer *first = data->first;

	return first->pmu_kind == PERF_DESC_PMU_INTEL_PT ? pt_redate(&first->clock, time) : time;
}

static size_t make_sample_id(struct perf_data *data, __u64 *words, const struct origin *origin)
{
	const struct perfbuf_event *event = origin->event ?: data->evsels[0].event;
	__s32 task[] = { origin->pid, origin->tid }, cpu[] = { MAX(origin->cpu, 0), 0 };
	__u64 type = event->attr.sample_type;
	size_t nr = 0;

	if (type & PERF_SAMPLE_TID)
		memcpy(&words[nr++], task, sizeof(task));
	if (type & PERF_SAMPLE_TIME)
		words[nr++] = sideband_time(data, origin->time);
	if (type & PERF_SAMPLE_ID)
		words[nr++] = event->id;
	if (type & PERF_SAMPLE_STREAM_ID)
		words[nr++] = event->id;
	if (type & PERF_SAMPLE_CPU)
		memcpy(&words[nr++], cpu, sizeof(cpu));
	words[nr++] = event->id;
	return nr * sizeof(*words);
}

static bool make(struct perf_data *data, __u32 type, __u16 misc, const struct origin *origin,
		 const void *body, size_t size, const char *string)
{
	__u64 sample_id[6];
	size_t id_size = origin ? make_sample_id(data, sample_id, origin) : 0;
	size_t total = sizeof(struct perf_event_header) + size + id_size +
		       (string ? padded_length(string) : 0);

	if (total > USHRT_MAX)
		return false;
	put_header(data, type, misc, total);
	if (size)
		put(data, body, size);
	if (string)
		put_padded(data, string);
	put(data, sample_id, id_size);
	return true;
}

void perf_data_make(struct perf_data *data, __u32 type, __u16 misc, const struct origin *origin,
		    const void *body, size_t size, const char *string)
{
	if (!make(data, type, misc, origin, body, size, string))
		pr_warn("a record of type %u is too long for perf.data", type);
}

static bool put_sample(struct perf_data *data, const struct perf_event_header *record,
		       const struct perfbuf_event *event)
{
	size_t old = sizeof(*record), new = old + (1 + needs_ip(event)) * sizeof(__u64);

	if (event->attr.sample_type & PERF_SAMPLE_IDENTIFIER)
		old += sizeof(__u64);
	if (old == new) {
		put(data, record, record->size);
		return true;
	}
	if (record->size - old + new > USHRT_MAX)
		return false;
	put_header(data, record->type, record->misc, record->size - old + new);
	put_u64(data, event->id);
	if (needs_ip(event))
		put_u64(data, 0);
	put(data, (const void *)record + old, record->size - old);
	return true;
}

static void note_cpu(struct perf_data *data, __s32 cpu)
{
	if (cpu >= (__s32)data->nr_cpus && cpu <= USHRT_MAX)
		data->nr_cpus = cpu + 1;
}

bool perf_data_takes_samples(const struct perf_data *data, __u64 type)
{
	for (size_t i = 0; i < data->nr_evsels && !(type & PERF_SAMPLE_IP); i++)
		if (data->evsels[i].event->attr.sample_type == type &&
		    needs_ip(data->evsels[i].event))
			return false;
	return type & PERF_SAMPLE_IDENTIFIER;
}

void perf_data_sample(struct perf_data *data, const struct perf_event_header *record, __s32 cpu)
{
	note_cpu(data, cpu);
	put(data, record, record->size);
}

bool perf_data_record(struct perf_data *data, const struct perfbuf_item *item)
{
	const struct perf_event_header *record = item->record;
	const struct perf_event_attr *attr = &item->event->attr;
	struct origin origin = { item->event, item->time, item->cpu, item->pid, item->tid };

	note_cpu(data, item->cpu);
	if (record->type == PERF_RECORD_SAMPLE)
		return put_sample(data, record, item->event);
	if (!(attr->sample_type & PERF_SAMPLE_IDENTIFIER) || !attr->sample_id_all ||
	    sideband_time(data, item->time) != item->time)
		return make(data, record->type, record->misc, &origin, record + 1,
			    item->body_size - sizeof(*record), NULL);
	put(data, record, record->size);
	return true;
}

void perf_data_aux(struct perf_data *data, struct trace *trace)
{
	const struct perfbuf_buffer *buffer = trace->buffer;
	__u64 size = trace->to - trace->from;
	bool bts = buffer->pmu_kind == PERF_DESC_PMU_INTEL_BTS;
	struct {
		__u64 size, offset, reference;
		__s32 index, tid, cpu, reserved;
	} body = {
		/* perf leaves out the last BTS record, so an empty one follows. */
		.size = roundup(size, 8) + (bts ? PERFBUF_BTS_RECORD_SIZE : 0),
		/* BTS has no time, and is decoded at this one: when all maps are known. */
		.reference = bts ? LLONG_MAX : buffer->clock.ref_cycles,
		.index = data->nr_aux,
		.tid = buffer->desc.cpu < 0 ? buffer->desc.tid : -1,
		.cpu = buffer->desc.cpu,
	};

	*append(data->aux_index, data->nr_aux) = (struct section) {
		outfile_tell(data->file), sizeof(struct perf_event_header) + sizeof(body)
	};
	make(data, PERF_TOOL_AUXTRACE, 0, NULL, &body, sizeof(body), NULL);
	aux_write_bytes(data->file, trace);
	outfile_pad(data->file, body.size - size);
}

static bool has_format(struct perf_data *data, size_t index)
{
	const struct perfbuf_event *event = data->evsels[index].event;

	if (!event->format)
		return false;
	for (size_t i = 0; i < index; i++)
		if (data->evsels[i].event->format &&
		    !strcmp(data->evsels[i].event->format, event->format))
			return false;
	return true;
}

static void put_trace_file(struct perf_data *data, const char *name, const char *text)
{
	if (name)
		put(data, name, strlen(name) + 1);
	put_u64(data, strlen(text));
	put(data, text, strlen(text));
}

static __u32 count_formats(struct perf_data *data)
{
	__u32 nr = 0;

	for (size_t i = 0; i < data->nr_evsels; i++)
		nr += has_format(data, i);
	return nr;
}

static void put_tracing_data(struct perf_data *data)
{
	static const char magic[] = "\027\010\104tracing0.6";
	__u8 machine[] = { BYTE_ORDER == BIG_ENDIAN, data->first->desc.word_size == 4 ? 4 : 8 };
	char *page;

	put(data, magic, sizeof(magic));
	put(data, machine, sizeof(machine));
	put_u32(data, data->first->desc.page_size ?: 4096);

	/* There are no ftrace pages here, but perf learns the size of a long from this. */
	page = xasprintf("\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
		      "\tfield: local_t commit;\toffset:8;\tsize:%u;\tsigned:1;\n"
		      "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:0;\n", machine[1]);
	put_trace_file(data, "header_page", page);
	put_trace_file(data, "header_event", "");
	free(page);
	put_u32(data, 0);

	/* Each format stands as a system of its own, which perf does not mind. */
	put_u32(data, count_formats(data));
	for (size_t i = 0; i < data->nr_evsels; i++) {
		const struct perfbuf_event *event = data->evsels[i].event;

		if (!has_format(data, i))
			continue;
		put(data, event->name, MIN(strcspn(event->name, ":"), NAME_MAX));
		outfile_pad(data->file, 1);
		put_u32(data, 1);
		put_trace_file(data, NULL, event->format);
	}

	/* No symbols, printk formats or command names */
	put_u32(data, 0);
	put_u32(data, 0);
	put_u64(data, 0);
}

static void put_build_id(struct perf_data *data)
{
	struct {
		__s32 pid;
		__u8 id[FILE_ID_MAX], size, reserved[3];
	} body = { .pid = -1, .size = MIN(data->first->desc.build_id_size, FILE_ID_MAX) };

	memcpy(body.id, data->first->desc.build_id, body.size);
	make(data, 0, PERF_RECORD_MISC_KERNEL | MISC_BUILD_ID_SIZE, NULL, &body, sizeof(body),
	     "[kernel.kallsyms]");
}

static void put_release(struct perf_data *data)
{
	put_string(data, data->first->desc.release);
}

static void put_machine(struct perf_data *data)
{
	put_string(data, data->first->desc.machine);
}

static void put_nr_cpus(struct perf_data *data)
{
	put_u32(data, data->nr_cpus);
	put_u32(data, data->nr_cpus);
}

static void put_event_names(struct perf_data *data)
{
	put_u32(data, data->nr_evsels);
	put_u32(data, ATTR_SIZE);
	for (size_t i = 0; i < data->nr_evsels; i++) {
		put(data, data->evsels[i].attr, ATTR_SIZE);
		put_u32(data, data->evsels[i].nr_ids);
		put_string(data, data->evsels[i].event->name);
		put(data, data->evsels[i].ids, data->evsels[i].nr_ids * sizeof(__u64));
	}
}

static void put_aux_index(struct perf_data *data)
{
	put_u64(data, data->nr_aux);
	put(data, data->aux_index, data->nr_aux * sizeof(*data->aux_index));
}

/* For "perf script -F tod" */
static void put_clock(struct perf_data *data)
{
	put_u32(data, 1);
	put_u32(data, data->first->clock.clockid);
	put_u64(data, data->first->clock.ref_realtime);
	put_u64(data, data->first->clock.ref_time);
}

static void put_features(struct perf_data *data)
{
	const struct {
		unsigned int bit;
		bool present;
		void (*put)(struct perf_data *data);
	} features[] = {
		{ 1, count_formats(data), put_tracing_data },
		{ 2, data->first->desc.build_id_size, put_build_id },
		{ 4, true, put_release },
		{ 6, true, put_machine },
		{ 7, true, put_nr_cpus },
		{ 12, true, put_event_names },
		{ 18, data->nr_aux, put_aux_index },
		{ 29, data->first->clock.ref_realtime && data->first->clock.clockid >= 0,
		  put_clock },
	};
	struct section table[ARRAY_SIZE(features)] = {};
	__u64 table_offset = outfile_tell(data->file);
	size_t nr = 0;

	put(data, table, sizeof(table));
	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		if (!features[i].present)
			continue;
		data->header.features[0] |= BIT_ULL(features[i].bit);
		table[nr].offset = outfile_tell(data->file);
		features[i].put(data);
		table[nr].size = outfile_tell(data->file) - table[nr].offset;
		nr++;
	}
	outfile_rewrite(data->file, table_offset, table, sizeof(table));
}

bool perf_data_end(struct perf_data *data)
{
	struct outfile *file = data->file;

	/* Also because perf takes a file without data for a broken one. */
	make(data, PERF_TOOL_FINISHED_ROUND, 0, NULL, NULL, 0, NULL);

	data->header.magic = FILE_MAGIC;
	data->header.size = sizeof(data->header);
	data->header.attr_size = ATTR_SIZE + sizeof(struct section);
	data->header.attrs.size = data->nr_evsels * data->header.attr_size;
	data->header.data.size = outfile_tell(data->file) - data->header.data.offset;
	put_features(data);
	outfile_rewrite(data->file, 0, &data->header, sizeof(data->header));

	for (size_t i = 0; i < data->nr_evsels; i++)
		free(data->evsels[i].ids);
	free(data->evsels);
	free(data->aux_index);
	free(data);
	return outfile_close(file);
}
