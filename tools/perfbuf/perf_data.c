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

#include "intel_pt.h"

#define FILE_MAGIC	0x32454c4946524550ULL	/* "PERFILE2" */
/* perf refuses an attr that is longer than its own, and this is that of perf 6.1. */
#define ATTR_SIZE	128
#define BUILD_ID_MAX	20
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

static const struct perfbuf_buffer *first;
static struct file_header header;
static struct evsel *evsels;
static struct section *aux_index;
static size_t nr_evsels, nr_aux;
static __u32 nr_cpus = 1;
static struct outfile *file;

static void put(const void *bytes, size_t size)
{
	outfile_write(file, bytes, size);
}

static void put_u32(__u32 value)
{
	put(&value, sizeof(value));
}

static void put_u64(__u64 value)
{
	put(&value, sizeof(value));
}

static size_t padded_length(const char *string)
{
	return roundup(strlen(string) + 1, 8);
}

static void put_padded(const char *string)
{
	put(string, strlen(string));
	outfile_pad(file, padded_length(string) - strlen(string));
}

static void put_string(const char *string)
{
	put_u32(padded_length(string));
	put_padded(string);
}

static void put_header(__u32 type, __u16 misc, size_t size)
{
	put(&(struct perf_event_header){ type, misc, size }, sizeof(struct perf_event_header));
}

/* "perf script" refuses an event without an address, even one that takes no samples. */
static bool needs_ip(const struct perfbuf_event *event)
{
	return !(event->attr.sample_type & PERF_SAMPLE_IP) &&
	       (event->aux || perfbuf_event_is_dummy(event));
}

static void add_event(const struct perfbuf_event *event)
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

	for (i = 0; i < nr_evsels; i++)
		if (!memcmp(evsels[i].attr, new.attr, ATTR_SIZE))
			break;
	if (i == nr_evsels)
		*append(evsels, nr_evsels) = new;
	evsel = &evsels[i];

	for (i = 0; i < evsel->nr_ids; i++)
		if (evsel->ids[i] == event->id)
			return;
	*append(evsel->ids, evsel->nr_ids) = event->id;
}

/* perf takes the first event for the subject of a file, so sideband comes last. */
static void add_events(const struct perfbuf_log *log, bool sideband)
{
	for (size_t i = 0; i < log->nr_buffers; i++) {
		const struct perfbuf_buffer *buffer = log->buffers[i];

		if (buffer->kind == PERFBUF_MCE_IP)
			continue;
		nr_cpus = MAX(nr_cpus, buffer->desc.cpu + 1U);
		for (size_t j = 0; j < buffer->nr_events; j++) {
			if (sideband != perfbuf_event_is_dummy(buffer->events[j]))
				continue;
			first = first ?: buffer;
			add_event(buffer->events[j]);
		}
	}
}

void perf_data_begin(const struct perfbuf_log *log)
{
	__u64 ids = sizeof(header);

	add_events(log, false);
	add_events(log, true);
	if (!nr_evsels)
		die("%s: no event describes its records", log->path);

	file = outfile_open(OUT_DATA);
	put(&header, sizeof(header));
	for (size_t i = 0; i < nr_evsels; i++)
		put(evsels[i].ids, evsels[i].nr_ids * sizeof(__u64));

	header.attrs.offset = outfile_tell(file);
	for (size_t i = 0; i < nr_evsels; i++) {
		put(evsels[i].attr, ATTR_SIZE);
		put_u64(ids);
		put_u64(evsels[i].nr_ids * sizeof(__u64));
		ids += evsels[i].nr_ids * sizeof(__u64);
	}
	header.data.offset = outfile_tell(file);
}

/* Sideband must fall between the right branches, or perf loses track at a context switch. */
static __u64 sideband_time(__u64 time)
{
	return first->pmu_kind == PERF_DESC_PMU_INTEL_PT ? pt_redate(&first->clock, time) : time;
}

static size_t make_sample_id(__u64 *words, const struct origin *origin)
{
	const struct perfbuf_event *event = origin->event ?: evsels[0].event;
	__s32 task[] = { origin->pid, origin->tid }, cpu[] = { MAX(origin->cpu, 0), 0 };
	__u64 type = event->attr.sample_type;
	size_t nr = 0;

	if (type & PERF_SAMPLE_TID)
		memcpy(&words[nr++], task, sizeof(task));
	if (type & PERF_SAMPLE_TIME)
		words[nr++] = sideband_time(origin->time);
	if (type & PERF_SAMPLE_ID)
		words[nr++] = event->id;
	if (type & PERF_SAMPLE_STREAM_ID)
		words[nr++] = event->id;
	if (type & PERF_SAMPLE_CPU)
		memcpy(&words[nr++], cpu, sizeof(cpu));
	words[nr++] = event->id;
	return nr * sizeof(*words);
}

static bool make(__u32 type, __u16 misc, const struct origin *origin, const void *body,
		 size_t size, const char *string)
{
	__u64 sample_id[6];
	size_t id_size = origin ? make_sample_id(sample_id, origin) : 0;
	size_t total = sizeof(struct perf_event_header) + size + id_size +
		       (string ? padded_length(string) : 0);

	if (total > USHRT_MAX)
		return false;
	put_header(type, misc, total);
	if (size)
		put(body, size);
	if (string)
		put_padded(string);
	put(sample_id, id_size);
	return true;
}

/* @body, then @string if any. The perf tool's own types have no @origin. */
void perf_data_make(__u32 type, __u16 misc, const struct origin *origin, const void *body,
		    size_t size, const char *string)
{
	if (!make(type, misc, origin, body, size, string))
		pr_warn("a record of type %u is too long for perf.data", type);
}

static bool put_sample(const struct perf_event_header *record, const struct perfbuf_event *event)
{
	size_t old = sizeof(*record), new = old + (1 + needs_ip(event)) * sizeof(__u64);

	if (event->attr.sample_type & PERF_SAMPLE_IDENTIFIER)
		old += sizeof(__u64);
	if (old == new) {
		put(record, record->size);
		return true;
	}
	if (record->size - old + new > USHRT_MAX)
		return false;
	put_header(record->type, record->misc, record->size - old + new);
	put_u64(event->id);
	if (needs_ip(event))
		put_u64(0);
	put((const void *)record + old, record->size - old);
	return true;
}

static void note_cpu(__s32 cpu)
{
	if (cpu >= (__s32)nr_cpus && cpu <= USHRT_MAX)
		nr_cpus = cpu + 1;
}

/* Whether all samples of this @type can be given to perf_data_sample(), which adds nothing. */
bool perf_data_takes_samples(__u64 type)
{
	for (size_t i = 0; i < nr_evsels && !(type & PERF_SAMPLE_IP); i++)
		if (evsels[i].event->attr.sample_type == type && needs_ip(evsels[i].event))
			return false;
	return type & PERF_SAMPLE_IDENTIFIER;
}

void perf_data_sample(const struct perf_event_header *record, __s32 cpu)
{
	note_cpu(cpu);
	put(record, record->size);
}

/* Returns false if the record would outgrow its size field. */
bool perf_data_record(const struct perfbuf_item *item)
{
	const struct perf_event_header *record = item->record;
	const struct perf_event_attr *attr = &item->event->attr;
	struct origin origin = { item->event, item->time, item->cpu, item->pid, item->tid };

	note_cpu(item->cpu);
	if (record->type == PERF_RECORD_SAMPLE)
		return put_sample(record, item->event);
	if (!(attr->sample_type & PERF_SAMPLE_IDENTIFIER) || !attr->sample_id_all ||
	    sideband_time(item->time) != item->time)
		return make(record->type, record->misc, &origin, record + 1,
			    item->body_size - sizeof(*record), NULL);
	put(record, record->size);
	return true;
}

void perf_data_aux(struct perfbuf_aux *aux, __u64 from, __u64 to)
{
	const struct perfbuf_buffer *buffer = aux->buffer;
	bool bts = buffer->pmu_kind == PERF_DESC_PMU_INTEL_BTS;
	struct {
		__u64 size, offset, reference;
		__s32 index, tid, cpu, reserved;
	} body = {
		/* perf leaves out the last BTS record, so an empty one follows. */
		.size = roundup(to - from, 8) + (bts ? PERFBUF_BTS_RECORD_SIZE : 0),
		/* BTS has no time, and is decoded at this one: when all maps are known. */
		.reference = bts ? LLONG_MAX : buffer->clock.ref_cycles,
		.index = nr_aux,
		.tid = buffer->desc.cpu < 0 ? buffer->desc.tid : -1,
		.cpu = buffer->desc.cpu,
	};

	*append(aux_index, nr_aux) = (struct section) {
		outfile_tell(file), sizeof(struct perf_event_header) + sizeof(body)
	};
	make(PERF_TOOL_AUXTRACE, 0, NULL, &body, sizeof(body), NULL);
	outfile_copy_aux(file, aux, from, to);
	outfile_pad(file, body.size - (to - from));
}

static bool has_format(size_t index)
{
	const struct perfbuf_event *event = evsels[index].event;

	if (!event->format)
		return false;
	for (size_t i = 0; i < index; i++)
		if (evsels[i].event->format && !strcmp(evsels[i].event->format, event->format))
			return false;
	return true;
}

static void put_trace_file(const char *name, const char *text)
{
	if (name)
		put(name, strlen(name) + 1);
	put_u64(strlen(text));
	put(text, strlen(text));
}

static __u32 count_formats(void)
{
	__u32 nr = 0;

	for (size_t i = 0; i < nr_evsels; i++)
		nr += has_format(i);
	return nr;
}

static void put_tracing_data(void)
{
	static const char magic[] = "\027\010\104tracing0.6";
	__u8 machine[] = { BYTE_ORDER == BIG_ENDIAN, first->desc.word_size == 4 ? 4 : 8 };
	char *page;

	put(magic, sizeof(magic));
	put(machine, sizeof(machine));
	put_u32(first->desc.page_size ?: 4096);

	/* There are no ftrace pages here, but perf learns the size of a long from this. */
	page = format("\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
		      "\tfield: local_t commit;\toffset:8;\tsize:%u;\tsigned:1;\n"
		      "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:0;\n", machine[1]);
	put_trace_file("header_page", page);
	put_trace_file("header_event", "");
	free(page);
	put_u32(0);

	/* Each format stands as a system of its own, which perf does not mind. */
	put_u32(count_formats());
	for (size_t i = 0; i < nr_evsels; i++) {
		const struct perfbuf_event *event = evsels[i].event;

		if (!has_format(i))
			continue;
		put(event->name, MIN(strcspn(event->name, ":"), NAME_MAX));
		outfile_pad(file, 1);
		put_u32(1);
		put_trace_file(NULL, event->format);
	}

	/* No symbols, printk formats or command names */
	put_u32(0);
	put_u32(0);
	put_u64(0);
}

static void put_build_id(void)
{
	struct {
		__s32 pid;
		__u8 id[BUILD_ID_MAX], size, reserved[3];
	} body = { .pid = -1, .size = MIN(first->desc.build_id_size, BUILD_ID_MAX) };

	memcpy(body.id, first->desc.build_id, body.size);
	make(0, PERF_RECORD_MISC_KERNEL | MISC_BUILD_ID_SIZE, NULL, &body, sizeof(body),
	     "[kernel.kallsyms]");
}

static void put_release(void)
{
	put_string(first->desc.release);
}

static void put_machine(void)
{
	put_string(first->desc.machine);
}

static void put_nr_cpus(void)
{
	put_u32(nr_cpus);
	put_u32(nr_cpus);
}

static void put_event_names(void)
{
	put_u32(nr_evsels);
	put_u32(ATTR_SIZE);
	for (size_t i = 0; i < nr_evsels; i++) {
		put(evsels[i].attr, ATTR_SIZE);
		put_u32(evsels[i].nr_ids);
		put_string(evsels[i].event->name);
		put(evsels[i].ids, evsels[i].nr_ids * sizeof(__u64));
	}
}

static void put_aux_index(void)
{
	put_u64(nr_aux);
	put(aux_index, nr_aux * sizeof(*aux_index));
}

/* For "perf script -F tod" */
static void put_clock(void)
{
	put_u32(1);
	put_u32(first->clock.clockid);
	put_u64(first->clock.ref_realtime);
	put_u64(first->clock.ref_time);
}

static void put_features(void)
{
	const struct {
		unsigned int bit;
		bool present;
		void (*put)(void);
	} features[] = {
		{ 1,  count_formats(),			put_tracing_data },
		{ 2,  first->desc.build_id_size,	put_build_id },
		{ 4,  true,				put_release },
		{ 6,  true,				put_machine },
		{ 7,  true,				put_nr_cpus },
		{ 12, true,				put_event_names },
		{ 18, nr_aux,				put_aux_index },
		{ 29, first->clock.ref_realtime && first->clock.clockid >= 0, put_clock },
	};
	struct section table[ARRAY_SIZE(features)] = {};
	__u64 table_offset = outfile_tell(file);
	size_t nr = 0;

	put(table, sizeof(table));
	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		if (!features[i].present)
			continue;
		header.features[0] |= BIT_ULL(features[i].bit);
		table[nr].offset = outfile_tell(file);
		features[i].put();
		table[nr].size = outfile_tell(file) - table[nr].offset;
		nr++;
	}
	outfile_rewrite(file, table_offset, table, sizeof(table));
}

void perf_data_end(void)
{
	/* Also because perf takes a file without data for a broken one. */
	make(PERF_TOOL_FINISHED_ROUND, 0, NULL, NULL, 0, NULL);

	header.magic = FILE_MAGIC;
	header.size = sizeof(header);
	header.attr_size = ATTR_SIZE + sizeof(struct section);
	header.attrs.size = nr_evsels * header.attr_size;
	header.data.size = outfile_tell(file) - header.data.offset;
	put_features();
	outfile_rewrite(file, 0, &header, sizeof(header));
	outfile_close(file);
}
